// Placing one step: applying the rule to its operands, and summarising what is then fused into it.
#include "core/text.hpp"
#include "schedule/scheduler.hpp"

namespace espalier::detail::schedule {

int Scheduler::after(int step) const {
  int last = -1;
  for (const int operand : operands(step)) last = std::max(last, summary(operand).after);
  return last;
}

void Scheduler::place(int step) {
  for (const int operand : operands(step)) leave_closed_kernel(operand, step);
  limit_size(step);

  const Node& node = program_.node(step);
  const auto found = anchors_.find(step);
  const Anchor* anchor = found != anchors_.end() ? &found->second : nullptr;
  Summary result = anchor != nullptr   ? place_anchor(step, *anchor)
                   : node.as<Map>()    ? place_map(step, *node.as<Map>())
                   : node.as<Gather>() ? place_gather(step, *node.as<Gather>())
                                       : place_row_reduction(step, std::get<Reduce>(node.payload));
  result.size = size_of(step);
  result.after = after(step);
  if (result.owner >= 0) kernels_[result.owner].size += growth(step);
  summaries_[step] = result;

  if (anchor != nullptr && anchor->result.must_be_stored != nullptr)
    materialize(step, {Why::must_be_stored, anchor->result.must_be_stored});
  if (node.as<Map>() != nullptr && node.as<Map>()->stored)
    materialize(step, {Why::must_be_stored, "its readers need the same bits"});
}

Scheduler::Summary Scheduler::place_anchor(int step, const Anchor& anchor) {
  for (std::size_t i = 0; i < anchor.operands.size(); ++i)
    read(operands(step)[i], step, anchor.operands[i]);

  Summary result{.width = anchor.result.width, .claim = Claim::strong};
  const std::tuple siblings{anchor.family, program_.steps[step].relation, result.width};
  if (const auto found = siblings_.find(siblings); found != siblings_.end()) {
    // Each number of siblings is another kernel, and a loop may have any number.
    constexpr int kMostSiblings = 7;
    Kernel& kernel = kernels_[found->second];
    const bool in_time = !kernel.closed() || after(step) < kernel.place;
    if (in_time && kernel.size + growth(step) <= kMaxKernelSize &&
        ++kernel.siblings <= kMostSiblings)
      result.owner = found->second;
  }
  if (result.owner >= 0) return result;
  result.owner = open_kernel();
  kernels_[result.owner].fusion.anchor = step;
  kernels_[result.owner].anchor = anchor.result;
  if (anchor.result.has_siblings) siblings_[siblings] = result.owner;
  return result;
}

Scheduler::Summary Scheduler::place_map(int step, const Map& node) {
  // If operands follow from several anchors, the step joins the latest.
  int owner = -1;
  for (const int operand : operands(step)) owner = std::max(owner, summary(operand).owner);
  Summary rows;
  for (const int operand : operands(step)) {
    if (const int other = summary(operand).owner; other >= 0 && other != owner)
      materialize(operand, {Why::does_not_fit, "it meets the result of a second anchor"});
    // Operands may need different row widths, such as a per-head norm and a whole row. Use the
    // narrower width; the other operand is reshaped.
    const Summary source = summary(operand);
    const bool narrower = source.claim == Claim::strong && source.width < rows.width;
    if (source.claim > rows.claim || narrower) rows = source;
  }
  for (const int operand : operands(step)) view_as(operand, rows.width);

  Summary result{.width = rows.width, .claim = rows.claim, .cost = double(node.op->cost)};
  for (const int operand : operands(step)) {
    leave_closed_kernel(operand, step);
    const Summary source = summary(operand);
    result.owner = std::max(result.owner, source.owner);
    result.cost += source.cost;
    result.reduces |= source.reduces;
  }
  result.cost = std::min(result.cost, 1e9);  // Shared steps can double it at every level.
  return result;
}

Scheduler::Summary Scheduler::place_gather(int step, const Gather& node) {
  const int source = operands(step)[0];
  const i64 width = summary(source).width;
  // Swapping adjacent columns, as `rope` does, stays within a thread in rows of any even width.
  if (node.swaps_pairs() && width > 0 && width % 2 == 0) return summary(source);
  read(source, step,
       {.width = node.source_width,
        .other_rows = node.rows != nullptr,
        .reads = node.rows ? node.rows->usual_reads() : 1});

  Summary result = summary(source);
  const bool needs_rows = result.owner >= 0 || result.reduces;
  result.width = node.uniform && !needs_rows ? 0 : node.width;
  result.claim = result.width == 0                ? Claim::none
                 : needs_rows && result.width > 1 ? Claim::strong
                                                  : Claim::weak;
  // A value that is broadcast along its own row is computed once for the whole row.
  if (!node.rows && node.source_width == 1) result.cost /= double(node.width);
  return result;
}

Scheduler::Summary Scheduler::place_row_reduction(int step, const Reduce& node) {
  const int source = operands(step)[0];
  read(source, step, {.width = node.source_width});
  const Summary row = summary(source);
  return {.owner = row.owner,
          .width = 1,
          .claim = Claim::weak,
          .cost = double(node.source_width) * (row.cost + target_.costs().row_pass),
          .reduces = true};
}

}  // namespace espalier::detail::schedule

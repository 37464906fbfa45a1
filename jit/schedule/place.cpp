// What each kind of node may fuse with.
#include <algorithm>

#include "core/text.hpp"
#include "schedule/scheduler.hpp"

namespace espalier::detail::schedule {

void Scheduler::view_as(int step, i64 width) {
  const Summary source = summary(step);
  if (source.width == 0 || source.width == width) return;
  if (source.owner >= 0 || (source.reduces && source.width > 1)) {
    cut_beneath(step, "it is read in rows of another width");
  }
}

void Scheduler::cut_beneath(int step, std::string reason) {
  const int source = operands(step)[0];
  const Node& node = program_.node(step);
  const Map* op = node.as<Map>();
  const bool quick = op != nullptr ? op->op->arity == 1 && op->op->cost <= 1
                                   : node.as<Gather>() != nullptr && node.relation() == nullptr;
  if (!quick || summary(source).owner < 0 || last_reader_[source] <= current_) {
    return cut(step, std::move(reason));
  }
  cut_beneath(source, std::move(reason));
  place(step);
}

void Scheduler::read_across(int step, int reader) {
  if (summary(step).owner < 0) return;
  const std::string_view label = program_.node(reader).label;
  cut(step, str(label.empty() ? "a later op" : label, " reads its rows in another kernel"));
}

void Scheduler::read_along(int step) {
  const int owner = summary(step).owner;
  if (owner >= 0 && is_split(owner)) cut(step, "its row is too wide to stay on chip");
}

void Scheduler::read_again(int step, int fold) {
  if (!summary(step).reduces || last_reader_[step] <= fold) return;
  const GatherGemm* later = program_.node(last_reader_[step]).as<GatherGemm>();
  if (program_.node(fold).relation()->short_rows) {
    cut(step, "it is too costly to repeat in each pass over a sparse matrix");
  } else if (later != nullptr && later->taps() > 1) {
    // It would be stored in any case, as when the fold is the gradient of the convolution's bias.
    cut(step, "a convolution reads it too");
  }
}

bool Scheduler::is_split(int kernel) const {
  const int anchor = kernels_[kernel].fusion.anchor;
  const GatherGemm* gemm = anchor >= 0 ? program_.node(anchor).as<GatherGemm>() : nullptr;
  return gemm != nullptr && gemm->width > target_.widest_product();
}

int Scheduler::after(int step) const {
  int last = -1;
  for (const int operand : operands(step)) last = std::max(last, summary(operand).after);
  return last;
}

void Scheduler::cut_if_closed(int operand, int step) {
  const int owner = summary(operand).owner;
  if (owner < 0 || !kernels_[owner].closed()) return;
  const bool reduces = program_.node(kernels_[owner].fusion.anchor).as<Reduce>() != nullptr;
  const auto elsewhere = [&](int other) {
    return summary(other).owner >= 0 && summary(other).owner != owner;
  };
  if (reduces && after(step) < kernels_[owner].place &&
      std::ranges::none_of(operands(step), elsewhere))
    return;
  cut(operand, "a later kernel reads it too");
}

int Scheduler::sibling_of(int step, const Reduce& node) const {
  const auto found = reducers_.find({program_.steps[step].relation, node.source_width});
  if (found == reducers_.end()) return -1;
  const Kernel& kernel = kernels_[found->second];
  const bool in_time = !kernel.closed() || after(step) < kernel.place;
  return in_time && kernel.size + growth(step) <= kMaxKernelSize ? found->second : -1;
}

void Scheduler::place(int step) {
  for (const int operand : operands(step)) cut_if_closed(operand, step);
  limit_size(step);
  Summary result =
      std::visit([&](const auto& node) { return place(step, node); }, program_.node(step).payload);
  result.size = size_of(step);
  result.after = after(step);
  if (result.owner >= 0) kernels_[result.owner].size += growth(step);
  summaries_[step] = result;
  const Node& node = program_.node(step);
  if (node.as<WeightGrad>() != nullptr) cut(step, "its shares are added up by another kernel");
  if (node.as<Map>() != nullptr && node.as<Map>()->stored)
    cut(step, "its readers need the same bits");
}

Scheduler::Summary Scheduler::place(int, const Input&) { return {}; }

Scheduler::Summary Scheduler::place(int step, const Map& node) {
  int owner = -1;
  for (const int operand : operands(step)) owner = std::max(owner, summary(operand).owner);
  Summary widest;
  for (const int operand : operands(step)) {
    const int other = summary(operand).owner;
    if (other >= 0 && other != owner) cut(operand, "a kernel has only one heavy op");
    const Summary source = summary(operand);
    // Of two strong claims the narrower wins: a norm over each head outlasts the whole row.
    const bool narrower = source.claim == Claim::strong && source.width < widest.width;
    if (source.claim > widest.claim || narrower) widest = source;
  }
  for (const int operand : operands(step)) view_as(operand, widest.width);

  Summary result{.width = widest.width, .claim = widest.claim, .cost = node.op->cost};
  for (const int operand : operands(step)) {
    cut_if_closed(operand, step);
    const Summary source = summary(operand);
    result.owner = std::max(result.owner, source.owner);
    result.cost = std::min(result.cost + source.cost, 1 << 20);
    result.reduces |= source.reduces;
  }
  return result;
}

Scheduler::Summary Scheduler::place(int step, const Gather& node) {
  const int source = operands(step)[0];
  const i64 width = summary(source).width;
  if (node.swaps_pairs() && width > 0 && width % 2 == 0) return summary(source);
  view_as(source, node.source_width);
  if (node.rows) read_across(source, step);
  if (const Summary prologue = summary(source); node.rows && node.rows->reuses) {
    const bool rearranged = prologue.width != 0 && prologue.width != node.source_width;
    if (prologue.is_costly() || rearranged)
      cut(source, "it is too costly to repeat for each entry of a sparse matrix");
  }
  read_along(source);
  Summary result = summary(source);
  const bool anchored = result.owner >= 0 || result.reduces;
  result.width = node.uniform && !anchored ? 0 : node.width;
  result.claim = result.width == 0              ? Claim::none
                 : anchored && result.width > 1 ? Claim::strong
                                                : Claim::weak;
  return result;
}

Scheduler::Summary Scheduler::place(int step, const Reduce& node) {
  const int source = operands(step)[0];
  view_as(source, node.source_width);
  if (node.rows) {
    read_across(source, step);
    read_again(source, step);
    if (const int sibling = sibling_of(step, node); sibling >= 0) {
      return {.owner = sibling, .width = node.source_width, .claim = Claim::strong};
    }
    const Summary result = open_anchor(step, node.source_width);
    reducers_[{program_.steps[step].relation, node.source_width}] = result.owner;
    return result;
  }
  read_along(source);
  const Summary row = summary(source);
  return {row.owner, 1, Claim::weak, 0, row.cost + 1, true};
}

bool Scheduler::follow(int step, const GatherGemm& node) {
  const int source = operands(step)[0], owner = summary(source).owner;
  const i64 most = target_.most_chained_weights();
  if (most == 0 || !node.dense() || owner < 0 || kernels_[owner].closed()) return false;
  if (!is_floating(program_.node(step).dtype)) return false;
  Kernel& kernel = kernels_[owner];
  const GatherGemm* leader = program_.node(kernel.fusion.anchor).as<GatherGemm>();
  if (leader == nullptr || leader->depthwise()) return false;
  const i64 weights = kernel.chained_weights + node.source_width * node.width;
  if (weights > most) {
    cut(source, "the next product's weights would not stay in cache");
    return false;
  }
  kernel.chained_weights = weights;
  kernel.fusion.chained_gemms.push_back(step);
  return true;
}

bool Scheduler::take_over(int step, const GatherGemm& node) {
  const int owner = summary(operands(step)[0]).owner;
  if (!node.dense() || owner < 0 || kernels_[owner].closed()) return false;
  if (node.source_width > target_.widest_reducing_prologue() ||
      node.width > target_.widest_product()) {
    return false;
  }
  int& anchor = kernels_[owner].fusion.anchor;
  const Reduce* fold = program_.node(anchor).as<Reduce>();
  if (fold == nullptr || !fold->rows->short_rows) return false;
  // What anything else reads would have to be folded again in the epilogue.
  for (int earlier = anchor; earlier < step; ++earlier) {
    if (summaries_[earlier].owner != owner) continue;
    if (last_reader_[earlier] > step || output_of_[earlier] != nullptr) return false;
  }
  reducers_.erase({program_.steps[anchor].relation, fold->source_width});
  anchor = step;
  return true;
}

Scheduler::Summary Scheduler::place(int step, const GatherGemm& node) {
  const int source = operands(step)[0];
  cut(operands(step)[1], "a weight is packed before it is used");
  view_as(source, node.source_width);
  if (follow(step, node) || take_over(step, node)) {
    return {.owner = summary(source).owner, .width = node.width, .claim = Claim::strong};
  }
  read_across(source, step);
  const Summary prologue = summary(source);
  if (node.taps() > 1 && prologue.is_costly()) {
    cut(source, str("it is too costly to repeat for each of ", node.taps(), " taps"));
  } else if (prologue.reduces && node.source_width > target_.widest_reducing_prologue()) {
    cut(source, "its row is too wide to reduce inside a product");
  }
  return open_anchor(step, node.width);
}

Scheduler::Summary Scheduler::place(int step, const Attend& node) {
  for (int i = 0; i < 3; ++i) {
    view_as(operands(step)[i], node.operand_widths()[i]);
    read_across(operands(step)[i], step);
  }
  const bool forward = node.pass == Attend::Pass::forward;
  // The keys' pass would store these queries, and so round a half type. This pass must see the
  // same.
  if (const int queries = operands(step)[0];
      node.pass == Attend::Pass::queries && !target_.cuda && last_reader_[queries] > step &&
      summary(queries).cost > target_.costliest_keys(node.windowed())) {
    cut(queries, "it is too costly to repeat for each tile of keys");
  }
  for (int i = 1; i < (forward ? 3 : 2); ++i) {
    const int streamed = operands(step)[i];
    if (summary(streamed).cost > target_.costliest_keys(node.windowed())) {
      cut(streamed, str("it is too costly to repeat for each tile of ",
                        node.pass == Attend::Pass::keys ? "keys" : "queries"));
    } else if (!forward && target_.cuda && !node.windowed()) {
      cut(streamed, "only what is stored can be copied while another tile is multiplied");
    }
  }
  return open_anchor(step, node.result_width());
}

Scheduler::Summary Scheduler::place(int step, const WeightGrad& node) {
  const GatherGemm& gemm = node.gemm;
  const std::array widths{gemm.source_width, gemm.width};
  for (int side = 0; side < 2; ++side) {
    const int operand = operands(step)[side];
    view_as(operand, widths[side]);
    read_across(operand, step);
    // A prologue runs for each tap, and for each tile across the other operand's columns.
    const Summary prologue = summary(operand);
    const i64 tile = target_.widest_weight_grad();
    const bool repeats = gemm.taps() > 1 || widths[1 - side] > 2 * tile;
    if ((repeats && prologue.is_costly()) || (prologue.reduces && widths[side] > tile)) {
      cut(operand, "it is too costly to repeat for each tile of a weight's gradient");
    }
  }
  return open_anchor(step, node.width());
}

Scheduler::Summary Scheduler::open_anchor(int step, i64 width) {
  const int kernel = open_kernel();
  kernels_[kernel].fusion.anchor = step;
  return {.owner = kernel, .width = width, .claim = Claim::strong};
}

}  // namespace espalier::detail::schedule

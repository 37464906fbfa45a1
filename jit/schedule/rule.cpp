// The scheduler's rule, for one operand of one consumer.
#include <cmath>

#include "core/text.hpp"
#include "schedule/scheduler.hpp"

namespace espalier::detail::schedule {

std::string_view Scheduler::op_of(int step) const {
  while (program_.node(step).label.empty() && last_reader_[step] > step) step = last_reader_[step];
  return program_.node(step).label.empty() ? "a later op" : program_.node(step).label;
}

void Scheduler::read(int step, int consumer, const OperandUse& use) {
  if (use.width > 0) view_as(step, use.width);
  if (step < 0 || in_memory(step)) return;
  std::optional<Reason> reason = out_of_reach(step, consumer, use);
  if (!reason) reason = too_costly(step, consumer, use);
  if (reason) materialize(step, *std::move(reason));
}

std::optional<Reason> Scheduler::out_of_reach(int step, int consumer, const OperandUse& use) const {
  if (use.must_be_stored != nullptr) return Reason{Why::must_be_stored, use.must_be_stored};
  const Summary value = summary(step);
  const std::string_view reader = op_of(consumer);
  if (value.owner < 0) {
    // It would be a prologue, which can compute any row, but may see a wide one only in pieces.
    if (!value.reduces || use.width <= use.widest_row) return std::nullopt;
    return Reason{Why::does_not_fit, str("it reduces rows of ", use.width, ", and a prologue of ",
                                         reader, " holds ", use.widest_row)};
  }

  // It is in an epilogue, which has only its block's own rows, and perhaps only some of their
  // columns.
  if (use.other_rows)
    return Reason{Why::reads_other_rows, str(reader, " reads rows that other blocks compute")};
  if (anchors_.contains(consumer))
    return Reason{Why::does_not_fit, str(reader, " is a second anchor")};
  const ResultUse& held = kernels_[value.owner].anchor;
  if (held.width <= held.widest_row) return std::nullopt;
  return Reason{Why::does_not_fit, str(reader, " reads across rows of ", held.width,
                                       ", and a block holds ", held.widest_row)};
}

std::optional<Reason> Scheduler::too_costly(int step, int consumer, const OperandUse& use) const {
  const Summary value = summary(step);
  if (value.owner >= 0) return std::nullopt;
  if (value.reduces && use.is_serial)
    return Reason{Why::cheaper_to_store,
                  str(op_of(consumer), " would reduce its rows one at a time")};
  const Demand later = anchors_.contains(consumer) ? later_demand(step, consumer) : Demand();
  // It will be stored in any case, so this consumer need not compute it too.
  if (later.must_be_stored != nullptr) return Reason{Why::must_be_stored, later.must_be_stored};

  const Costs& costs = target_.costs();
  // Rows are split or joined for free, unless that parts vectors or they have one element, as those
  // of a transposed value do.
  const auto [narrow, wide] = std::minmax(value.width, use.width);
  const bool regrouped = narrow > 0 && narrow != wide && (narrow == 1 || wide % narrow != 0);
  const double cost =
      value.cost + (regrouped ? costs.regroup : 0) + (value.cost > 0 ? use.overhead : 0);
  const i64 reads = use.reads + later.reads;
  const double repeating = double(reads - 1) * cost;
  const double storing = costs.store + double(reads) * costs.load;
  if (repeating <= storing) return std::nullopt;
  return Reason{Why::cheaper_to_store,
                str(reads, " reads at a cost of ", std::lround(cost), " would repeat ",
                    std::lround(repeating), ", and storing costs ", std::lround(storing))};
}

Scheduler::Demand Scheduler::later_demand(int step, int consumer) const {
  Demand demand;
  const auto [first, last] = anchor_reads_.equal_range(step);
  for (auto entry = first; entry != last; ++entry) {
    const auto& [reader, use] = entry->second;
    if (reader <= consumer) continue;
    if (use.reads > 1) demand.reads += use.reads;
    if (use.must_be_stored != nullptr) demand.must_be_stored = use.must_be_stored;
  }
  return demand;
}

void Scheduler::view_as(int step, i64 width) {
  const Summary value = summary(step);
  if (value.width == 0 || value.width == width) return;
  if (value.owner < 0 && !(value.reduces && value.width > 1)) return;
  materialize_beneath(step, {Why::reads_other_rows,
                             str("its rows of ", value.width, " are read as rows of ", width)});
}

// If the step is a cheap view or cast of a value that a later step also reads, that value will be
// stored in any case. So it is stored in the step's place.
void Scheduler::materialize_beneath(int step, const Reason& reason) {
  const Node& node = program_.node(step);
  const Map* op = node.as<Map>();
  const bool cheap = op != nullptr ? op->op->arity == 1 && op->op->cost <= 1
                                   : node.as<Gather>() != nullptr && node.relation() == nullptr;
  const int source = cheap ? operands(step)[0] : -1;
  if (summary(source).owner < 0 || last_reader_[source] <= current_)
    return materialize(step, reason);
  materialize_beneath(source, reason);
  place(step);
}

// A kernel that has siblings, such as several reductions over the same rows, has small results. So
// it takes more steps even after it has closed, provided that they need nothing that runs after it.
void Scheduler::leave_closed_kernel(int operand, int step) {
  const int owner = summary(operand).owner;
  if (owner < 0 || !kernels_[owner].closed()) return;
  const auto elsewhere = [&](int other) {
    return summary(other).owner >= 0 && summary(other).owner != owner;
  };
  if (kernels_[owner].anchor.has_siblings && after(step) < kernels_[owner].place &&
      std::ranges::none_of(operands(step), elsewhere))
    return;
  materialize(operand, {Why::must_be_stored, "a later kernel reads it too"});
}

}  // namespace espalier::detail::schedule

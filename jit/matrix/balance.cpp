#include "matrix/balance.hpp"

#include "espalier/ops/compare.hpp"
#include "kernels/matrix/balance.hpp"
#include "ops/fold.hpp"
#include "runtime/tasks.hpp"
#include "space/scan.hpp"

namespace espalier::detail {
namespace {

/// A group is long if it has more members than this, and more than one share of them all. There
/// are about as many shares as a GPU has teams at work.
constexpr i64 kShortestRun = 256, kWorkShares = 8192;

}  // namespace

BalancedGroups::BalancedGroups(Groups groups, i64 members, i64 span, i64 copies)
    : groups_(std::move(groups)) {
  const Device device = groups_.offsets->device;
  const i64 count = groups_.count;
  const int run = int(round_up(std::max(kShortestRun, members / copies / kWorkShares), span));
  brief_ = brief_relation(groups_.offsets, groups_.members, span);
  if (members / copies <= run) return;

  const int* offsets = groups_.offsets->as<int>();
  const BufferPtr is_long = allocate<kernels::u8>(device, count);
  const BufferPtr sizes = allocate<int>(device, count), runs = allocate<int>(device, count);
  run_task(device, count,
           kernels::MeasureGroups{offsets, run, is_long->as<kernels::u8>(), sizes->as<int>(),
                                  runs->as<int>()});
  const auto total = [&](const BufferPtr& sums) { return download<int>(*sums, 1, count).front(); };
  const BufferPtr longs_before = count_before(*is_long, count);
  longs_ = total(longs_before);
  if (longs_ == 0) return;

  const BufferPtr brief_offsets = sum_before(*sizes, count), runs_before = sum_before(*runs, count);
  const i64 brief_members = total(brief_offsets);
  runs_ = total(runs_before);
  const BufferPtr places = allocate<int>(device, count);
  const BufferPtr first_runs = allocate<int>(device, longs_ + 1);
  const BufferPtr run_offsets = allocate<int>(device, runs_ + 1);
  run_task(device, count + 1,
           kernels::ListRuns{offsets, brief_offsets->as<int>(), longs_before->as<int>(),
                             runs_before->as<int>(), count, run, places->as<int>(),
                             first_runs->as<int>(), run_offsets->as<int>()});
  const BufferPtr of_brief = allocate<int>(device, brief_members);
  const BufferPtr of_long = allocate<int>(device, members - brief_members);
  run_task(device, members,
           kernels::PartMembers{offsets, data_of<int>(groups_.members), brief_offsets->as<int>(),
                                is_long->as<kernels::u8>(), count, of_brief->as<int>(),
                                of_long->as<int>()},
           16);
  brief_ = brief_relation(brief_offsets, of_brief, span);
  members_of_run_ = brief_relation(run_offsets, of_long, span);
  runs_of_long_ = csr_relation(first_runs, nullptr);
  long_of_group_ = table_relation(places, true, Readers::one);
  is_long_ = is_long;
  ++counters.map_builds;
}

Value BalancedGroups::fold(const Value& terms, i64 width, Reduction op) const {
  const i64 count = groups_.count, size = count * width;
  const DType dtype = register_type(terms->dtype);
  if (terms->size == 0) return constant(op == Reduction::prod, dtype, size);
  Value total = folded(terms, count, brief_, width, op);
  if (longs_ > 0) {
    Value longs = folded(terms, runs_, members_of_run_, width, op, "partial_reduce");
    longs = folded(longs, longs_, runs_of_long_, width, op, "reduce");
    total = map(scalar_ops::where, {dtype, dtype, size},
                along_rows(input(is_long_, boolean, count), count, width),
                take_rows(longs, long_of_group_, count, width), total);
  }
  return finish_groups(total, groups_, op);
}

}  // namespace espalier::detail

#include "matrix/balance.hpp"

#include "coords/scan.hpp"
#include "espalier/ops/compare.hpp"
#include "kernels/matrix/balance.hpp"
#include "ops/fold.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// A group is long if it has more than `kShortestRun` members, and more than 1 / `kWorkUnits` of
/// all members. `kWorkUnits` is roughly the number of thread groups that a GPU runs at once.
constexpr i64 kShortestRun = 256, kWorkUnits = 8192;

}  // namespace

BalancedGroups::BalancedGroups(Groups groups, i64 members, i64 span, i64 copies)
    : groups_(std::move(groups)) {
  const Device device = groups_.offsets->device;
  const i64 count = groups_.count;
  const int run = int(round_up(std::max(kShortestRun, members / copies / kWorkUnits), span));
  short_rows_ = ir::short_rows_relation(groups_.offsets, groups_.members, span);
  if (members / copies <= run) return;

  const int* offsets = groups_.offsets->as<int>();
  const BufferPtr is_long = runtime::allocate<kernels::u8>(device, count);
  const BufferPtr sizes = runtime::allocate<int>(device, count),
                  runs = runtime::allocate<int>(device, count);
  runtime::run_task(device, count,
                    kernels::MeasureGroups{offsets, run, is_long->as<kernels::u8>(),
                                           sizes->as<int>(), runs->as<int>()});
  const auto total = [&](const BufferPtr& sums) {
    return runtime::download<int>(*sums, 1, count).front();
  };
  const BufferPtr longs_before = count_before(*is_long, count);
  longs_ = total(longs_before);
  if (longs_ == 0) return;

  const BufferPtr short_offsets = sum_before(*sizes, count), runs_before = sum_before(*runs, count);
  const i64 short_members = total(short_offsets);
  runs_ = total(runs_before);
  const BufferPtr places = runtime::allocate<int>(device, count);
  const BufferPtr first_runs = runtime::allocate<int>(device, longs_ + 1);
  const BufferPtr run_offsets = runtime::allocate<int>(device, runs_ + 1);
  runtime::run_task(device, count + 1,
                    kernels::ListRuns{offsets, short_offsets->as<int>(), longs_before->as<int>(),
                                      runs_before->as<int>(), count, run, places->as<int>(),
                                      first_runs->as<int>(), run_offsets->as<int>()});
  const BufferPtr of_short = runtime::allocate<int>(device, short_members);
  const BufferPtr of_long = runtime::allocate<int>(device, members - short_members);
  runtime::run_task(device, members,
                    kernels::PartMembers{offsets, data_of<int>(groups_.members),
                                         short_offsets->as<int>(), is_long->as<kernels::u8>(),
                                         count, of_short->as<int>(), of_long->as<int>()},
                    16);
  short_rows_ = ir::short_rows_relation(short_offsets, of_short, span);
  members_of_run_ = ir::short_rows_relation(run_offsets, of_long, span);
  runs_of_long_ = ir::csr_relation(first_runs, nullptr);
  long_of_group_ = ir::table_relation(places, true, ir::Readers::one);
  is_long_ = is_long;
  ++counters.map_builds;
}

Value BalancedGroups::fold(const Value& terms, i64 width, Reduction op) const {
  const i64 count = groups_.count, size = count * width;
  const DType dtype = ir::register_type(terms->dtype);
  if (terms->size == 0) return constant(op == Reduction::prod, dtype, size);
  Value total = folded(terms, count, short_rows_, width, op);
  if (longs_ > 0) {
    Value longs = folded(terms, runs_, members_of_run_, width, op, "partial_reduce");
    longs = folded(longs, longs_, runs_of_long_, width, op, "reduce");
    total = ir::map(scalar_ops::where, {dtype, dtype, size},
                    along_rows(ir::input(is_long_, boolean, count), count, width),
                    take_rows(longs, long_of_group_, count, width), total);
  }
  return finish_groups(total, groups_, op);
}

}  // namespace espalier::detail

#include "coords/survey.hpp"

#include "coords/sort.hpp"
#include "core/text.hpp"
#include "espalier/coords/types.hpp"
#include "kernels/coords/hash.hpp"
#include "kernels/coords/survey.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;
using kernels::Findings;
using kernels::kNoFault;
using kernels::Voxel;

static_assert(kernels::kCoordinateLimit == kMaxCoordinate);

std::string voxel_at(const Buffer& coords, i64 row) {
  return str("(", join(runtime::download<int>(coords, 4, 4 * row)), ")");
}

Measured within_limits(std::string_view op, const Findings& found) {
  if (found.lowest[0] < 0) fail(op, "the item index ", found.lowest[0], " is negative");
  if (~found.not_highest[0] >= kMaxItems) {
    fail(op, "the item index ", ~found.not_highest[0], " is beyond the limit of ", kMaxItems,
         " items");
  }
  for (int axis = 1; axis < 4; ++axis) {
    for (const int value : {found.lowest[axis], ~found.not_highest[axis]}) {
      if (value >= -kMaxCoordinate && value <= kMaxCoordinate) continue;
      fail(op, "the coordinate ", "xyz"[axis - 1], " = ", value, " is beyond the limit of ±",
           kMaxCoordinate);
    }
  }
  const int *low = found.lowest, *high = found.not_highest;
  return {{{low[1], low[2], low[3]}, {~high[1], ~high[2], ~high[3]}}, i64{~high[0]} + 1};
}

void refuse_disorder(std::string_view op, const Findings& found, const Buffer& coords) {
  if (found.interleaved != kNoFault) {
    fail(op, "items must be contiguous and ascending, but row ", found.interleaved, ", ",
         voxel_at(coords, found.interleaved), ", follows ", voxel_at(coords, found.interleaved - 1),
         "; coalesce sorts interleaved items");
  }
  if (found.duplicate != kNoFault) {
    fail(op, "row ", found.duplicate, " is a duplicate of the voxel ",
         voxel_at(coords, found.duplicate), "; coalesce merges duplicates");
  }
}

/// Allocates a `Findings` on the device, and fills in the bounds and the first interleaved row.
BufferPtr report_on(const Buffer& coords, i64 rows) {
  BufferPtr report = runtime::filled(coords.device, sizeof(Findings) / sizeof(int), kNoFault);
  const i64 run = runtime::run_length(coords.device, 4);
  runtime::run_task(coords.device, ceil_div(rows, run),
                    kernels::Survey{coords.as<Voxel>(), rows, run, report->as<Findings>()}, run);
  return report;
}

}  // namespace

BufferPtr entries_of(const Buffer& coords, i64 rows) {
  BufferPtr entries = runtime::allocate<Entry>(coords.device, rows);
  runtime::run_task(coords.device, rows,
                    kernels::MakeEntries{coords.as<Voxel>(), entries->as<Entry>()});
  return entries;
}

i64 hash_slots(i64 rows) { return ceil_pow2(4 * std::max<i64>(rows, 1)); }

BufferPtr hash_table_of(const Buffer& coords, i64 rows, int* duplicate) {
  BufferPtr table = runtime::filled(coords.device, hash_slots(rows), kNoFault);
  runtime::run_on_gpu(
      coords.device, rows,
      kernels::InsertVoxels{coords.as<Voxel>(), table->as<int>(), hash_slots(rows), duplicate});
  return table;
}

Measured measure(std::string_view op, const Buffer& coords, i64 rows) {
  if (rows == 0) return {};
  return within_limits(op, runtime::download<Findings>(*report_on(coords, rows), 1).front());
}

Surveyed survey(std::string_view op, const Buffer& coords, i64 rows) {
  if (rows == 0) return {{}, {0}};
  const Device device = coords.device;
  const Voxel* voxels = coords.as<Voxel>();
  const BufferPtr report = report_on(coords, rows);
  auto* findings = report->as<Findings>();
  BufferPtr index;
  if (device.is_cuda()) {
    index = hash_table_of(coords, rows, &findings->duplicate);
  } else {
    index = sort_entries(entries_of(coords, rows), rows);
    runtime::run_task(device, rows, kernels::FindDuplicate{index->as<Entry>(), findings});
  }
  runtime::run_task(device, Findings::kOffsets,
                    kernels::FindOffsets{voxels, rows, findings->offsets});

  const Findings found = runtime::download<Findings>(*report, 1).front();
  const auto [bounds, items] = within_limits(op, found);
  refuse_disorder(op, found, coords);
  if (items < Findings::kOffsets)
    return {bounds, {found.offsets, found.offsets + items + 1}, index};
  const BufferPtr all = runtime::allocate<int>(device, items + 1);
  runtime::run_task(device, items + 1, kernels::FindOffsets{voxels, rows, all->as<int>()});
  const std::vector<int> starts = runtime::download<int>(*all, items + 1);
  return {bounds, {starts.begin(), starts.end()}, index};
}

}  // namespace espalier::detail

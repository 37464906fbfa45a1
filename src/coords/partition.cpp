#include "coords/partition.hpp"

#include "core/text.hpp"
#include "kernels/coords/partition.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Voxel;

void check_windows(std::string_view op, Int3 size, Int3 shift) {
  constexpr int kLimit = kMaxCoordinate;
  for (int axis = 0; axis < 3; ++axis) {
    if (size[axis] < 1) fail(op, "the window size must be positive, but is ", size);
    if (shift[axis] <= -kLimit || shift[axis] >= kLimit)
      fail(op, "the shift ", shift, " must be smaller than the limit of coordinates, ", kLimit);
  }
}

}  // namespace

Partition partition(std::string_view op, const Voxels& voxels, Int3 size, Int3 shift) {
  check_windows(op, size, shift);
  if (voxels.rows() == 0) return {};
  const auto build = [&]() -> Derived {
    BufferPtr entries = runtime::allocate<kernels::Entry>(voxels.device(), voxels.rows());
    runtime::run_task(voxels.device(), voxels.rows(),
                      kernels::PartitionEntries{voxels.coords()->voxels(),
                                                {size.x, size.y, size.z},
                                                {shift.x, shift.y, shift.z},
                                                entries->as<kernels::Entry>()});
    const GroupedVoxels grouped =
        group_by_voxel(std::move(entries), voxels.rows(), voxels.layout()->items());
    ++counters.map_builds;
    return {.sources = grouped.groups.members,
            .offsets = grouped.groups.offsets,
            .table = grouped.coords};
  };
  const Derived kept = voxels.layout()->derived().get(
      {"windows", {size.x, size.y, size.z, shift.x, shift.y, shift.z}}, build);
  const auto count = static_cast<i64>(kept.table->bytes / sizeof(Voxel));
  return {{count, kept.offsets, kept.sources, false}, kept.table};
}

BufferPtr pair_windows(const Voxels& voxels, const Partition& own, const Partition& other) {
  if (own.windows == other.windows || !own.windows || !other.windows) return nullptr;
  const auto build = [&]() -> Derived {
    const i64 count = own.groups.count + other.groups.count;
    const BufferPtr partners = runtime::allocate<int>(voxels.device(), count);
    runtime::run_task(voxels.device(), count,
                      kernels::PairWindows{{own.windows->as<Voxel>(), own.groups.count},
                                           {other.windows->as<Voxel>(), other.groups.count},
                                           partners->as<int>()},
                      16);
    ++counters.map_builds;
    return {.table = partners};
  };
  return voxels.layout()
      ->derived()
      .get({"paired windows", {}, {own.windows, other.windows}}, build)
      .table;
}

}  // namespace espalier::detail

#include <cmath>
#include <utility>

#include "coords/scan.hpp"
#include "coords/sort.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/points.hpp"
#include "kernels/coords/points.hpp"
#include "ops/fold.hpp"
#include "runtime/execute.hpp"
#include "runtime/tasks.hpp"

namespace espalier {
namespace detail {
namespace {

constexpr std::string_view kVoxelize = "voxelize";
constexpr int kLimit = CoordinateSet::kLimit;

std::optional<Int3> grid_of(const VoxelizeOptions& options) {
  Int3 grid;
  for (int axis = 0; axis < 3; ++axis) {
    const double size = options.voxel_size[axis];
    if (!(size > 0 && std::isfinite(size)))
      fail(kVoxelize, "the voxel size ", to_string(options.voxel_size), " must be positive");
    if (!options.range) continue;
    const auto [low, high] = *options.range;
    // If the range is a whole number of voxels up to float32's rounding, do not add an extra voxel.
    const double exact = (double{high[axis]} - low[axis]) / size;
    const double voxels =
        std::abs(exact - std::round(exact)) < 1e-5 * exact ? std::round(exact) : std::ceil(exact);
    if (!(voxels >= 1 && voxels <= kLimit + 1)) {
      fail(kVoxelize, "the range from ", to_string(low), " to ", to_string(high),
           " must hold from 1 to ", kLimit + 1, " voxels of ", to_string(options.voxel_size),
           " along each axis");
    }
    grid[axis] = static_cast<int>(voxels);
  }
  return options.range ? std::optional(grid) : std::nullopt;
}

GroupedVoxels bin(const Term& points, const VoxelizeOptions& options, Int3 grid) {
  const Type& type = points.type;
  const i64 count = type.shape[0],
            items = points.coord_set ? points.coord_set->layout().items() : 1;
  const auto [low, high] = options.range.value_or(VoxelizeOptions::Range{});
  const Float3 size = options.voxel_size;
  BufferPtr entries = runtime::allocate<kernels::Entry>(type.device, count);
  const BufferPtr fault = runtime::filled(type.device, 1, kernels::kNoFault);
  runtime::run_task(
      type.device, count,
      kernels::BinPoints{buffer_of(points)->as<float>(),
                         points.coord_set ? points.coord_set->layout().items_of_rows() : nullptr,
                         type.shape[1],
                         {low.x, low.y, low.z},
                         {high.x, high.y, high.z},
                         {size.x, size.y, size.z},
                         {grid.x, grid.y, grid.z},
                         int(items),
                         entries->as<kernels::Entry>(),
                         fault->as<int>()});
  GroupedVoxels grouped = group_by_voxel(std::move(entries), count, items, 1, fault->as<int>());
  if (grouped.fault != kernels::kNoFault) {
    fail(kVoxelize, "point ", grouped.fault, ", (",
         join(runtime::download<float>(*buffer_of(points), 3, grouped.fault * type.shape[1])),
         "), lies beyond the limit of ±", kLimit, " voxels of ", to_string(size),
         "; a range drops such points");
  }
  ++counters.map_builds;
  return grouped;
}

/// Keeps only the first `most` points of each voxel. The voxels themselves do not change.
GroupedVoxels first_points(GroupedVoxels grouped, i64 points, i64 most) {
  const Groups all = grouped.groups;
  if (all.count == 0) return grouped;
  const Device device = all.offsets->device;
  const Value sizes = ir::map(scalar_ops::minimum, {int32, int32, all.count}, group_sizes(all),
                              whole(std::min(most, points)));
  Groups& kept = grouped.groups;
  kept.offsets = sum_before(*runtime::execute(sizes, device), all.count);
  kept.members = runtime::allocate<int>(device, points);
  const BufferPtr voxel_of = std::exchange(grouped.group_of, runtime::filled(device, points, -1));
  runtime::run_task(
      device, points,
      kernels::KeepFirstPoints{all.offsets->as<int>(), all.members->as<int>(), voxel_of->as<int>(),
                               kept.offsets->as<int>(), all.count, kept.members->as<int>(),
                               grouped.group_of->as<int>()});
  return grouped;
}

Tensor vote(const Tensor& labels, const GroupedVoxels& grouped, std::optional<i64> ignored) {
  const Device device = labels.device();
  const i64 count = labels.numel(), voxels = grouped.groups.count;
  const Tensor wide = labels.to(int64);
  BufferPtr entries = runtime::allocate<kernels::Entry>(device, count);
  runtime::run_task(device, count,
                    kernels::LabelEntries{grouped.group_of->as<int>(), buffer_of(wide)->as<i64>(),
                                          int(voxels), entries->as<kernels::Entry>()});
  entries = sort_entries(std::move(entries), count);
  const BufferPtr winners = runtime::allocate<i64>(device, voxels);
  runtime::run_task(device, voxels,
                    kernels::Vote{entries->as<kernels::Entry>(), grouped.groups.offsets->as<int>(),
                                  winners->as<i64>(), ignored.has_value(), ignored.value_or(0)});
  return stored_tensor(winners, {voxels}, int64).to(labels.dtype());
}

void check_labels(const Tensor& labels, const Type& points) {
  check_device(kVoxelize, "the tensor of labels", type_of(labels), points);
  if (is_floating(labels.dtype()) || labels.shape() != Shape{points.shape[0]}) {
    fail(kVoxelize, "the labels must be integers of the shape [", points.shape[0], "], but are ",
         labels.dtype(), " ", labels.shape());
  }
}

}  // namespace
}  // namespace detail

Voxelized voxelize(const detail::Evaluated& points, const VoxelizeOptions& options) {
  using namespace detail;
  const Type& type = points.type();
  if (type.dtype != float32 || type.shape.rank() != 2 || type.shape[1] < 3) {
    fail(kVoxelize, "the points must be float32 [P, 3 or more], but are ", type.dtype, " ",
         type.shape);
  }
  check_rows(kVoxelize, type.shape[0]);
  if (options.labels.defined()) check_labels(options.labels, type);
  const std::optional<Int3> grid = grid_of(options);
  const std::optional<i64> most = options.max_points_per_voxel;
  if (most && *most < 1) fail(kVoxelize, "max_points_per_voxel must be positive, but is ", *most);
  const GroupedVoxels binned = bin(points.term(), options, grid.value_or(0));
  const GroupedVoxels grouped = most ? first_points(binned, type.shape[0], *most) : binned;

  const Bounds hull =
      grid ? Bounds{0, {grid->x - 1, grid->y - 1, grid->z - 1}} : Bounds{-kLimit, kLimit};
  const auto coord_set = std::make_shared<CoordSet>(
      std::make_shared<Voxels>(std::make_shared<Layout>(type.device, grouped.item_offsets),
                               std::make_shared<Coords>(grouped.coords),
                               Voxels::Facts{.grid = grid, .hull = hull, .sorted = true}));
  const Arg all(type, points.term().value);
  const RulePtr features = reduced_groups(kVoxelize, type, moved_to(type, *coord_set),
                                          grouped.groups, options.op, ir::Summation::compensated);
  return {
      Lazy<SparseTensor>(apply_rule(features, {&all, 1})),
      stored_tensor(binned.group_of, {type.shape[0]}, int32),
      stored_tensor(runtime::execute(group_sizes(grouped.groups), type.device),
                    {grouped.groups.count}, int32),
      options.labels.defined() ? vote(options.labels, grouped, options.ignore_label) : Tensor()};
}

}  // namespace espalier

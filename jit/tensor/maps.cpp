#include "espalier/tensor/maps.hpp"

#include "core/text.hpp"
#include "kernels/copy.hpp"
#include "runtime/copies.hpp"
#include "runtime/tasks.hpp"
#include "space/neighbors.hpp"
#include "space/resampling.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace detail {
namespace {

Tensor published(const BufferPtr& table, const Shape& shape) {
  return stored_tensor(frozen(table, int32), shape, int32);
}

/// The order of a table whose positions are rows.
const BufferPtr& each_row(const Buffer& sources, i64 rows) {
  return sources.repacked.get({"each row", rows}, [&] {
    BufferPtr order = allocate<int>(sources.device, rows);
    run_task(sources.device, rows, kernels::NumberRows{order->as<int>()});
    return order;
  });
}

NeighborMap map_of_taps(const Relation& taps, i64 rows) {
  const Tables& tables = taps.tables();
  return {published(tables.sources, {taps.taps, rows}),
          published(tables.order ? tables.order : each_row(*tables.sources, rows), {rows})};
}

StridedMap map_of_level(const Level& step, bool backward) {
  return {map_of_taps(*step.maps->taps(backward), step.space->layout().rows()),
          CoordinateSet(step.space)};
}

StridedMap map_of_window(std::string_view op, const Space& space, const Window& window) {
  check_kernel(op, window.kernel, window.dilation);
  window.check(op);
  return map_of_level(step_down(op, space, window), false);
}

/// Only a device knows it, so the host keeps it and waits just once.
i64 member_count(const Groups& groups) {
  const BufferPtr& count = groups.offsets->repacked.get("member count", [&] {
    return upload(Device::cpu(), download<int>(*groups.offsets, 1, groups.count));
  });
  return *count->as<int>();
}

PoolingMap map_of_groups(std::string_view op, const Space& space, const Window& window) {
  window.check(op);
  const Level step = step_down(op, space, window);
  Groups groups = step.maps->groups();
  if (groups.count == 0) groups.offsets = filled(space.layout().device(), 1, 0);
  return {published(groups.offsets, {groups.count + 1}),
          published(groups.members, {member_count(groups)}),
          published(step.maps->parents()->tables().sources, {space.layout().rows()}),
          CoordinateSet(step.space)};
}

}  // namespace
}  // namespace detail

NeighborMap CoordinateSet::neighbor_map(Int3 kernel, Int3 dilation) const {
  detail::check_kernel("neighbor_map", kernel, dilation);
  return detail::map_of_taps(*space_->voxels().neighbors(kernel, dilation), rows());
}

StridedMap CoordinateSet::conv_map(Int3 kernel, Int3 stride, Int3 padding, Int3 dilation) const {
  return detail::map_of_window("conv_map", *space_,
                               {detail::Window::Mode::sliding, kernel, stride, padding, dilation});
}

StridedMap CoordinateSet::conv_transpose_map(Int3 kernel, Int3 stride, Int3 padding, Int3 dilation,
                                             Int3 output_padding) const {
  return detail::map_of_window(
      "conv_transpose_map", *space_,
      {detail::Window::Mode::transposed, kernel, stride, padding, dilation, output_padding});
}

StridedMap CoordinateSet::inverse_conv_map() const {
  constexpr std::string_view kOp = "inverse_conv_map";
  const auto& [finer, window] = space_->origin();
  if (!finer) detail::fail(kOp, "there is nothing to invert: no conv or pooling made these voxels");
  detail::check_kernel(kOp, window.kernel, 1);
  return detail::map_of_level(step_up(*space_), true);
}

PoolingMap CoordinateSet::pool_map(Int3 kernel, Int3 stride, Int3 padding, Int3 dilation) const {
  return detail::map_of_groups("pool_map", *space_,
                               {detail::Window::Mode::sliding, kernel, stride, padding, dilation});
}

PoolingMap CoordinateSet::downsample_map(Int3 factor) const {
  return detail::map_of_groups("downsample_map", *space_, detail::Window::blocks(factor));
}

}  // namespace espalier

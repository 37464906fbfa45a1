#include "espalier/tensor/maps.hpp"

#include "coords/neighbors.hpp"
#include "coords/resampling.hpp"
#include "core/text.hpp"
#include "kernels/copy.hpp"
#include "runtime/copies.hpp"
#include "runtime/tasks.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace detail {
namespace {

Tensor published(const BufferPtr& table, const Shape& shape) {
  return stored_tensor(runtime::frozen(table, int32), shape, int32);
}

/// Returns 0, 1, 2…, as the row order of an index map that has no explicit one.
const BufferPtr& each_row(const Buffer& sources, i64 rows) {
  return sources.repacked.get({"each row", rows}, [&] {
    BufferPtr order = runtime::allocate<int>(sources.device, rows);
    runtime::run_task(sources.device, rows, kernels::NumberRows{order->as<int>()});
    return order;
  });
}

NeighborMap map_of_taps(const ir::Relation& taps, i64 rows) {
  const ir::Tables& tables = taps.tables();
  return {published(tables.sources, {taps.taps, rows}),
          published(tables.order ? tables.order : each_row(*tables.sources, rows), {rows})};
}

StridedMap map_of_level(const Level& step, bool backward) {
  return {map_of_taps(*step.maps->taps(backward), step.coord_set->layout().rows()),
          CoordinateSet(step.coord_set)};
}

StridedMap map_of_window(std::string_view op, const CoordSet& coord_set, const Window& window) {
  check_kernel(op, window.kernel, window.dilation);
  window.check(op);
  return map_of_level(step_down(op, coord_set, window), false);
}

/// The count is in device memory, so it is cached on the host to wait for the device only once.
i64 member_count(const Groups& groups) {
  const BufferPtr& count = groups.offsets->repacked.get("member count", [&] {
    return runtime::upload(Device::cpu(), runtime::download<int>(*groups.offsets, 1, groups.count));
  });
  return *count->as<int>();
}

PoolingMap map_of_groups(std::string_view op, const CoordSet& coord_set, const Window& window) {
  window.check(op);
  const Level step = step_down(op, coord_set, window);
  Groups groups = step.maps->groups();
  if (groups.count == 0) groups.offsets = runtime::filled(coord_set.layout().device(), 1, 0);
  return {published(groups.offsets, {groups.count + 1}),
          published(groups.members, {member_count(groups)}),
          published(step.maps->parents()->tables().sources, {coord_set.layout().rows()}),
          CoordinateSet(step.coord_set)};
}

}  // namespace
}  // namespace detail

NeighborMap CoordinateSet::neighbor_map(Int3 kernel, Int3 dilation) const {
  detail::check_kernel("neighbor_map", kernel, dilation);
  return detail::map_of_taps(*coord_set_->voxels().neighbors(kernel, dilation), rows());
}

StridedMap CoordinateSet::conv_map(Int3 kernel, Int3 stride, Int3 padding, Int3 dilation) const {
  return detail::map_of_window("conv_map", *coord_set_,
                               {detail::Window::Mode::sliding, kernel, stride, padding, dilation});
}

StridedMap CoordinateSet::conv_transpose_map(Int3 kernel, Int3 stride, Int3 padding, Int3 dilation,
                                             Int3 output_padding) const {
  return detail::map_of_window(
      "conv_transpose_map", *coord_set_,
      {detail::Window::Mode::transposed, kernel, stride, padding, dilation, output_padding});
}

StridedMap CoordinateSet::inverse_conv_map() const {
  constexpr std::string_view kOp = "inverse_conv_map";
  const auto& [finer, window] = coord_set_->parent();
  if (!finer) detail::fail(kOp, "there is nothing to invert: no conv or pooling made these voxels");
  detail::check_kernel(kOp, window.kernel, 1);
  return detail::map_of_level(step_up(*coord_set_), true);
}

PoolingMap CoordinateSet::pool_map(Int3 kernel, Int3 stride, Int3 padding, Int3 dilation) const {
  return detail::map_of_groups("pool_map", *coord_set_,
                               {detail::Window::Mode::sliding, kernel, stride, padding, dilation});
}

PoolingMap CoordinateSet::downsample_map(Int3 factor) const {
  return detail::map_of_groups("downsample_map", *coord_set_, detail::Window::blocks(factor));
}

}  // namespace espalier

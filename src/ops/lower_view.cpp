// A Gather's row map is passed as kernel arguments, but its column map is compiled in. So the
// view's axes are divided between the two, and sizes that may vary between calls should go to the
// rows.
#include "ops/lower_view.hpp"

#include <algorithm>
#include <numeric>

#include "ops/moves.hpp"
#include "ops/planes.hpp"

namespace espalier::detail {
namespace {

/// Wider rows than this are unlikely to be channels.
constexpr i64 kWidestPermuted = 4096;

/// Returns how many leading axes of the source count as rows. In the view, they must all come
/// before the other axes.
int row_axes(const Type& type, const View& view) {
  const int rank = type.shape.rank();
  if (type.coord_set != nullptr) return 1;
  for (int axes = rank - 1; axes > 0; --axes) {
    if (axes < rank - 1 && type.shape.slice(axes).numel() > kWidestPermuted) break;
    if (std::ranges::is_partitioned(
            view, [&](const ViewAxis& view_axis) { return view_axis.axis < axes; }))
      return axes;
  }
  return rank;
}

/// Returns the part of `view` that reads the source axes in [`first`, `last`), with strides counted
/// in steps of the axis `last` - 1.
ir::AffineMap part_of(const Shape& shape, const View& view, int first, int last) {
  ir::AffineMap affine;
  for (const ViewAxis& view_axis : view) {
    if (view_axis.axis < first || view_axis.axis >= last) continue;
    const i64 unit = shape.slice(view_axis.axis + 1, last).numel();
    affine.dims.push_back(view_axis.dim);
    affine.dims.back().stride *= unit;
    affine.offset += view_axis.start * unit;
  }
  return affine.simplified();
}

/// A CPU would gather single elements one at a time, so it is better off with a separate pass in
/// tiles. This returns null unless `order` only transposes planes.
Value as_transposition(const Value& x, const ir::AffineMap& order) {
  if (order.dims.size() < 2 || order.size() != x->size) return nullptr;
  const i64 width = order.dims.end()[-2].size, height = order.dims.back().size,
            plane = height * width;
  const ir::AffineMap planes{{{x->size / plane, plane}, {width, 1}, {height, width}}};
  return order == planes.simplified() ? transpose_planes(x, height, width) : nullptr;
}

}  // namespace

View whole_view(const Shape& shape) {
  View view;
  for (int axis = 0; axis < shape.rank(); ++axis) view.push_back({axis, {shape[axis], 1}});
  return view;
}

Value lower_view(Value x, const Type& type, const View& view, std::string_view label) {
  const Shape& shape = type.shape;
  if (type.coord_set == nullptr && shape.rank() == 1 && view.size() == 1 &&
      view[0].dim.stride == 1) {
    // A 1D tensor may hold channels or rows. Treat it as short rows, so that the kernel is
    // vectorised and the length is still an argument.
    const auto& [axis, dim, start] = view[0];
    i64 run = 16;
    for (const i64 number : {shape[0], start, dim.size, dim.first, dim.last})
      run = std::gcd(run, number);
    const ir::Dim runs{dim.size / run, 1, dim.first / run, dim.last / run};
    return lower_view(std::move(x), {{shape[0] / run, run}},
                      {{0, runs, start / run}, {1, {run, 1}}}, label);
  }
  if (Value planes = lower_planes(x, type, view, label)) return planes;
  const int axes = row_axes(type, view);
  const ir::AffineMap rows = part_of(shape, view, 0, axes),
                      columns = part_of(shape, view, axes, shape.rank());
  if (type.device.is_cpu() && columns.size() == 1) {
    if (Value moved = as_transposition(x, rows)) return moved;
  }
  const bool same_rows = rows.is_identity(shape.slice(0, axes).numel());
  return ir::gather(std::move(x), rows.size(),
                    {same_rows ? nullptr : ir::affine_relation(rows), columns.size(),
                     shape.slice(axes).numel(), columns},
                    label);
}

}  // namespace espalier::detail

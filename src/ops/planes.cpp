// With the general lowering, each element would divide its index by every axis size to find its
// cell, and most cells are empty. Here the table from cells to rows is permuted instead, once for
// all channels. A run of adjacent cells then needs one set of divisions and one test for emptiness.
#include "ops/planes.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/coords/rows.hpp"
#include "ops/checks.hpp"
#include "ops/moves.hpp"
#include "runtime/execute.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// A run's length is compiled in, so it is limited to the powers of two up to this.
constexpr i64 kLongestRun = 64;

bool is_scattered(const ir::Node& x) {
  const ir::Gather* rows = x.as<ir::Gather>();
  return rows != nullptr && rows->rows && rows->rows->kind == ir::Relation::Kind::table &&
         rows->rows->partial && rows->width > 1 && rows->width == rows->source_width &&
         rows->columns.dims.empty();
}

bool is_permutation(const Shape& shape, const View& view) {
  const auto same = [](const ViewAxis& a, const ViewAxis& b) {
    return a.axis == b.axis && a.start == b.start && a.dim.size == b.dim.size &&
           a.dim.stride == b.dim.stride && !a.dim.bounded() && !b.dim.bounded();
  };
  return std::ranges::is_permutation(view, whole_view(shape), same);
}

BufferPtr reordered(const BufferPtr& table, const Shape& cells, const View& view) {
  const Value given = ir::input(table, int32, cells.numel());
  const Value moved = lower_view(given, {cells}, view, "cells");
  // Moving axes of size 1 changes nothing. Caching the table on itself would leak it.
  if (moved == given) return table;
  static_assert(DerivedName::kMostNumbers >= 2 * Shape::kMaxRank);
  DerivedName key("reordered cells");
  auto next = key.numbers.begin();
  for (const ViewAxis& view_axis : view) {
    *next++ = view_axis.axis;
    *next++ = view_axis.dim.size;
  }
  return table->repacked.get(key, [&] { return runtime::execute(moved, table->device); });
}

/// Returns a table with each run's own index, or -1 if all the cells of the run are empty.
BufferPtr occupied_runs(const Buffer& table, i64 runs, i64 run) {
  return table.repacked.get({"occupied runs", run}, [&] {
    BufferPtr occupied = runtime::allocate<int>(table.device, runs);
    runtime::run_task(table.device, runs,
                      kernels::OccupiedRuns{table.as<int>(), run, occupied->as<int>()}, run);
    return occupied;
  });
}

/// Scatters the source rows of `x` to [outer, width, inner]. `table`, [outer, inner], gives the row
/// for each cell.
Value planes(const ir::Node& x, const Value& source, const BufferPtr& table, i64 outer, i64 width,
             i64 inner, std::string_view label) {
  const i64 run = std::gcd(inner, kLongestRun), per_plane = inner / run, runs = outer * per_plane;
  // Short runs would not be vectorised.
  constexpr i64 kShortestRun = 16;
  if (run < kShortestRun && x.relation()->readers == ir::Readers::one)
    return scatter_to_planes(source, table, outer, width, inner, label);
  const i64 tile = run * width;
  Value cells = take_rows(source, ir::table_relation(table, true), runs * run, width, x.label);
  // A tile is one run of cells, transposed to [width, run].
  Value tiles =
      ir::gather(std::move(cells), runs, {nullptr, tile, tile, {{{width, 1}, {run, width}}}});
  tiles = take_rows(std::move(tiles), ir::table_relation(occupied_runs(*table, runs, run), true),
                    runs, tile);
  const ir::AffineMap by_plane{{{outer, per_plane * width}, {width, 1}, {per_plane, width}}};
  return ir::gather(std::move(tiles), runs * width, {ir::affine_relation(by_plane), run, run},
                    label);
}

}  // namespace

Value lower_planes(const Value& x, const Type& type, const View& view, std::string_view label) {
  const Shape& shape = type.shape;
  if (type.coord_set != nullptr || !is_scattered(*x) || !is_permutation(shape, view))
    return nullptr;
  const i64 width = x->as<ir::Gather>()->width;
  int cell_axes = shape.rank();
  while (cell_axes > 0 && shape.slice(cell_axes).numel() < width) --cell_axes;
  if (shape.slice(cell_axes).numel() != width) return nullptr;

  // The channels' axes must stay together, and in their order.
  const auto first = std::ranges::find(view, cell_axes, &ViewAxis::axis);
  auto last = first;
  for (int axis = cell_axes; axis < shape.rank(); ++axis, ++last) {
    if (last == view.end() || last->axis != axis) return nullptr;
  }
  if (last == view.end()) return nullptr;

  View cell_view(view.begin(), first);
  cell_view.insert(cell_view.end(), last, view.end());
  i64 inner = 1;
  for (auto view_axis = last; view_axis != view.end(); ++view_axis) inner *= view_axis->dim.size;
  const Shape cells = shape.slice(0, cell_axes);
  if (cells.numel() > kMaxRows || width > kMaxWidth / kLongestRun) return nullptr;
  const Value source = operand_of(*x, 0);
  if (!source) return nullptr;
  const BufferPtr table = reordered(x->relation()->tables().sources, cells, cell_view);
  return planes(*x, source, table, cells.numel() / inner, width, inner, label);
}

}  // namespace espalier::detail

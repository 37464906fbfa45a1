// As a plain view, each element would divide its index by every size to find its cell, and most
// would then find it empty. Here the table of cells is reordered instead, once for all channels,
// and a run of cells shares both its divisions and the test of whether it holds anything.
#include "ops/planes.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/space/rows.hpp"
#include "ops/checks.hpp"
#include "runtime/execute.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// A run's length is compiled in, so it is one of a few.
constexpr i64 kLongestRun = 64;

bool is_scattered(const Node& x) {
  const Gather* rows = x.as<Gather>();
  return rows != nullptr && rows->rows && rows->rows->kind == Relation::Kind::table &&
         rows->rows->partial && rows->width > 1 && rows->width == rows->source_width &&
         rows->columns.digits.empty();
}

bool is_permutation(const Shape& shape, const View& view) {
  const auto same = [](const Walk& a, const Walk& b) {
    return a.axis == b.axis && a.start == b.start && a.digit.size == b.digit.size &&
           a.digit.stride == b.digit.stride && !a.digit.bounded() && !b.digit.bounded();
  };
  return std::ranges::is_permutation(view, whole_view(shape), same);
}

BufferPtr reordered(const BufferPtr& table, const Shape& cells, const View& view) {
  const Value given = input(table, int32, cells.numel());
  const Value moved = look(given, {cells}, view, "cells");
  // Moving axes of size 1 changes nothing, and a table that kept itself would never be freed.
  if (moved == given) return table;
  static_assert(DerivedName::kMostNumbers >= 2 * Shape::kMaxRank);
  DerivedName key("reordered cells");
  auto next = key.numbers.begin();
  for (const Walk& walk : view) {
    *next++ = walk.axis;
    *next++ = walk.digit.size;
  }
  return table->repacked.get(key, [&] { return execute(moved, table->device); });
}

/// Each run's own number, or -1 if all of its cells are empty.
BufferPtr occupied_runs(const Buffer& table, i64 runs, i64 run) {
  return table.repacked.get({"occupied runs", run}, [&] {
    BufferPtr occupied = allocate<int>(table.device, runs);
    run_task(table.device, runs, kernels::OccupiedRuns{table.as<int>(), run, occupied->as<int>()},
             run);
    return occupied;
  });
}

/// [outer, width, inner], from the rows that `x` scatters, placed by `table`, [outer, inner].
Value planes(const Node& x, const BufferPtr& table, i64 outer, i64 width, i64 inner,
             std::string_view label) {
  const i64 run = std::gcd(inner, kLongestRun), per_plane = inner / run, runs = outer * per_plane;
  const i64 tile = run * width;
  Value cells = take_rows(x.operands[0], table_relation(table, true), runs * run, width, x.label);
  // A tile is one run of cells, transposed to [width, run].
  Value tiles = gather(std::move(cells), runs, {nullptr, tile, tile, {{{width, 1}, {run, width}}}});
  tiles = take_rows(std::move(tiles), table_relation(occupied_runs(*table, runs, run), true), runs,
                    tile);
  const Strided by_plane{{{outer, per_plane * width}, {width, 1}, {per_plane, width}}};
  return gather(std::move(tiles), runs * width, {affine_relation(by_plane), run, run}, label);
}

}  // namespace

Value look_at_planes(const Value& x, const Type& type, const View& view, std::string_view label) {
  const Shape& shape = type.shape;
  if (type.space != nullptr || !is_scattered(*x) || !is_permutation(shape, view)) return nullptr;
  const i64 width = x->as<Gather>()->width;
  int cell_axes = shape.rank();
  while (cell_axes > 0 && shape.slice(cell_axes).numel() < width) --cell_axes;
  if (shape.slice(cell_axes).numel() != width) return nullptr;

  // The channels' axes must stay together, and in their order.
  const auto first = std::ranges::find(view, cell_axes, &Walk::axis);
  auto last = first;
  for (int axis = cell_axes; axis < shape.rank(); ++axis, ++last) {
    if (last == view.end() || last->axis != axis) return nullptr;
  }
  if (last == view.end()) return nullptr;

  View cell_view(view.begin(), first);
  cell_view.insert(cell_view.end(), last, view.end());
  i64 inner = 1;
  for (auto walk = last; walk != view.end(); ++walk) inner *= walk->digit.size;
  const Shape cells = shape.slice(0, cell_axes);
  if (cells.numel() > kMaxRows || width > kMaxWidth / kLongestRun) return nullptr;
  const BufferPtr table = reordered(x->relation()->tables().sources, cells, cell_view);
  return planes(*x, table, cells.numel() / inner, width, inner, label);
}

}  // namespace espalier::detail

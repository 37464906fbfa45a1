#include "autograd/gathers.hpp"

#include <algorithm>

#include "coords/transposes.hpp"
#include "ops/fold.hpp"

namespace espalier::detail {
namespace {

// `transpose_affine` works on either the rows of a value or the columns of each row, through these
// two adapters. `move` gathers from `count` rows or columns by the map `order`. `add_up` gathers in
// the same way, and then sums each `terms` consecutive ones.

struct RowAxis {
  i64 width;

  Value move(Value x, const ir::AffineMap& order, i64 count) const {
    const ir::AffineMap simple = order.simplified();
    if (simple.is_identity(count)) return x;
    return take_rows(std::move(x), ir::affine_relation(simple), order.size(), width);
  }
  Value add_up(Value x, const ir::AffineMap& order, i64, i64 terms) const {
    return fold_taps(std::move(x), order, terms, width, Reduction::sum, false);
  }
};

struct ColumnAxis {
  i64 rows;

  Value move(Value x, const ir::AffineMap& order, i64 count) const {
    return ir::gather(std::move(x), rows, {nullptr, order.size(), count, order.simplified()});
  }
  Value add_up(Value x, const ir::AffineMap& order, i64 count, i64 terms) const {
    return folded(move(std::move(x), order, count), rows * order.size() / terms, nullptr, terms,
                  Reduction::sum);
  }
};

/// A dim of an affine map, clipped to the indices that have a source, and reversed if necessary so
/// that its source stride is not negative.
struct ClippedDim {
  i64 count, source_stride, own_stride;
};

// Transposes an affine gather in two steps. First it sorts the elements of `x` by the source that
// they read, and sums those with the same source. That leaves the sources packed without gaps. Then
// it pads each dim with zeros, innermost first, to put them back at their strides.
template <class Axis>
Value transpose_affine(Value x, const ir::AffineMap& affine, i64 source_count, const Axis& axis) {
  std::vector<ClippedDim> clipped;
  ir::AffineMap order;
  i64 start = affine.offset, place = affine.size();
  for (const ir::Dim& dim : affine.dims) {
    place /= dim.size;
    const i64 first = std::max<i64>(dim.first, 0), last = std::min(dim.last, dim.size);
    if (first >= last) return nullptr;
    const bool descends = dim.stride < 0;
    const i64 lowest = descends ? last - 1 : first;
    start += lowest * dim.stride;
    order.offset += lowest * place;
    if (last - first > 1)
      clipped.push_back({last - first, std::abs(dim.stride), descends ? -place : place});
  }
  std::ranges::stable_sort(clipped, std::greater(), &ClippedDim::source_stride);
  i64 terms = 1;
  for (const ClippedDim& dim : clipped) {
    order.dims.push_back({dim.count, dim.own_stride});
    if (dim.source_stride == 0) terms *= dim.count;
  }
  x = terms > 1 ? axis.add_up(std::move(x), order, affine.size(), terms)
                : axis.move(std::move(x), order, affine.size());

  std::erase_if(clipped, [](const ClippedDim& dim) { return dim.source_stride == 0; });
  i64 blocks = order.size() / terms, length = 1, extent = 1;
  const auto pad = [&](i64 first, i64 padded) {
    const ir::Dim within{padded, 1, first, std::min(first + length, padded)};
    x = axis.move(std::move(x), {{{blocks, length}, within}, -first}, blocks * length);
  };
  std::ranges::reverse(clipped);
  for (const ClippedDim& dim : clipped) {
    if (extent > dim.source_stride)
      fail("backward", "a view whose parts overlap has no derivative");
    pad(0, dim.source_stride);
    blocks /= dim.count;
    length = dim.count * dim.source_stride;
    extent += (dim.count - 1) * dim.source_stride;
  }
  pad(start, source_count);
  return x;
}

Value summed(const Value& x, const Groups& groups, i64 width) {
  return folded(x, groups.count, groups.relation(), width, Reduction::sum, "scatter");
}

Value transpose_table(const Value& x, const ir::Relation& table, i64 source_rows, i64 width) {
  const Buffer& sources = *table.tables().sources;
  const i64 rows = x->size / width;
  if (table.readers == ir::Readers::one) {
    return take_rows(x, inverse_of(sources, rows, source_rows), source_rows, width);
  }
  const Groups readers = group_by_table(sources, rows, source_rows);
  if (table.readers == ir::Readers::few) return summed(x, readers, width);
  const auto [runs, groups] = in_runs(readers, rows);
  return summed(summed(x, runs, width), groups, width);
}

Value transpose_columns(const Value& x, const ir::Gather& node) {
  if (!x || (node.columns.dims.empty() && node.width == node.source_width)) return x;
  const ir::AffineMap columns =
      node.columns.dims.empty() ? ir::AffineMap{{{node.width, 0}}} : node.columns;
  return transpose_affine(x, columns, node.source_width, ColumnAxis{x->size / node.width});
}

}  // namespace

Value transpose_rows(const Value& x, const ir::RelationPtr& relation, i64 source_rows, i64 width) {
  if (!x || !relation) return x;
  const i64 rows = x->size / width;
  if (relation->kind == ir::Relation::Kind::table)
    return transpose_table(x, *relation, source_rows, width);
  if (relation->kind == ir::Relation::Kind::affine) {
    return transpose_affine(x, relation->affine, source_rows, RowAxis{width});
  }
  const Value total = fold_taps(x, {{{rows, 1}}}, rows, width, Reduction::sum, true);
  return RowAxis{width}.move(total, {{{source_rows, 1, 0, 1}}}, 1);
}

Value transpose_gather(const Value& x, const ir::Gather& node, i64 source_size) {
  const i64 source_rows = source_size / node.source_width;
  // Transpose first along the axis that shrinks the value, so that the second step has less to do.
  if (node.source_width < node.width) {
    return transpose_rows(transpose_columns(x, node), node.rows, source_rows, node.source_width);
  }
  return transpose_columns(transpose_rows(x, node.rows, source_rows, node.width), node);
}

}  // namespace espalier::detail

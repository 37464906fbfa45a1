#include "autograd/gathers.hpp"

#include <algorithm>

#include "coords/transposes.hpp"
#include "ops/fold.hpp"

namespace espalier::detail {
namespace {

// What a AffineMap can map: the rows of a value, or the columns of each row. `move` applies one to
// `count` places, and `add_up` sums each `terms` consecutive places of those that `order` lists.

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

/// A dim, cut to the values that have a source and turned so that its sources ascend.
struct Leg {
  i64 count, source_stride, own_stride;
};

// The readers are first put in the order of their sources, and those of one source added up. That
// leaves the sources packed together, and each dim in turn, the fastest first, pads them out.
template <class Axis>
Value transpose_affine(Value x, const ir::AffineMap& strided, i64 source_count, const Axis& axis) {
  std::vector<Leg> legs;
  ir::AffineMap order;
  i64 start = strided.offset, place = strided.size();
  for (const ir::Dim& dim : strided.dims) {
    place /= dim.size;
    const i64 first = std::max<i64>(dim.first, 0), last = std::min(dim.last, dim.size);
    if (first >= last) return nullptr;
    const bool descends = dim.stride < 0;
    const i64 lowest = descends ? last - 1 : first;
    start += lowest * dim.stride;
    order.offset += lowest * place;
    if (last - first > 1)
      legs.push_back({last - first, std::abs(dim.stride), descends ? -place : place});
  }
  std::ranges::stable_sort(legs, std::greater(), &Leg::source_stride);
  i64 terms = 1;
  for (const Leg& leg : legs) {
    order.dims.push_back({leg.count, leg.own_stride});
    if (leg.source_stride == 0) terms *= leg.count;
  }
  x = terms > 1 ? axis.add_up(std::move(x), order, strided.size(), terms)
                : axis.move(std::move(x), order, strided.size());

  std::erase_if(legs, [](const Leg& leg) { return leg.source_stride == 0; });
  i64 blocks = order.size() / terms, length = 1, extent = 1;
  const auto pad = [&](i64 first, i64 padded) {
    const ir::Dim within{padded, 1, first, std::min(first + length, padded)};
    x = axis.move(std::move(x), {{{blocks, length}, within}, -first}, blocks * length);
  };
  std::ranges::reverse(legs);
  for (const Leg& leg : legs) {
    if (extent > leg.source_stride)
      fail("backward", "a view whose parts overlap has no derivative");
    pad(0, leg.source_stride);
    blocks /= leg.count;
    length = leg.count * leg.source_stride;
    extent += (leg.count - 1) * leg.source_stride;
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
  // Whichever comes second has the fewer elements to work on.
  if (node.source_width < node.width) {
    return transpose_rows(transpose_columns(x, node), node.rows, source_rows, node.source_width);
  }
  return transpose_columns(transpose_rows(x, node.rows, source_rows, node.width), node);
}

}  // namespace espalier::detail

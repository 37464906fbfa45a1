// Ops that choose, merge or reorder voxels.
#pragma once

#include <utility>

#include "espalier/expr/rule.hpp"
#include "espalier/ops/arithmetic.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(coalesce, sparse, rowwise,
                   "A sorted sparse tensor, from rows in any order that may repeat a voxel.",
                   tensor(feats), evaluated(coords), option(Reduction, op, Reduction::sum),
                   option(const Declared&, declared, {}))

struct CoalescedRows {
  Lazy<SparseTensor> voxels;
  /// int32: the row of `voxels` that each given row went into.
  Tensor inverse;
};

namespace detail {
CoalescedRows coalesce_with_inverse(const Arg& feats, const Evaluated& coords, Reduction op,
                                    const Declared& declared);
}

ESPALIER_DETAIL_COMPOSITE(
    coalesce_with_inverse, CoalescedRows, CoalescedRows,
    "`coalesce`, with the map back: `index_select(voxels, inverse)` has a row for each given row.",
    operand(feats), option(const detail::Evaluated&, coords), option(Reduction, op, Reduction::sum),
    option(const Declared&, declared, {})) {
  return detail::coalesce_with_inverse(detail::lowered(feats), coords, op, declared);
}

ESPALIER_DETAIL_OP(prune, like(x), rowwise,
                   "The rows for which `keep`, boolean [rows] or [rows, 1], is true, in their "
                   "order.",
                   varlen(x), evaluated(keep))

ESPALIER_DETAIL_OP(sort_morton, sparse, rowwise,
                   "Each item's rows along a Morton curve, on which z turns fastest.", sparse(x))

ESPALIER_DETAIL_OP(reindex, sparse, rowwise,
                   "The features of `x` at the voxels of `set`, and zeros at those that `x` "
                   "lacks.",
                   sparse(x), option(const CoordinateSet&, set))

/// The voxels of either set, or of both, sorted. The result has the scale of `a`, and as many
/// items as the one with more.
CoordinateSet set_union(const CoordinateSet& a, const CoordinateSet& b);
CoordinateSet set_intersection(const CoordinateSet& a, const CoordinateSet& b);

namespace detail {
using SparsePair = std::pair<Lazy<SparseTensor>, Lazy<SparseTensor>>;
}

ESPALIER_DETAIL_COMPOSITE(
    sparse_union, detail::SparsePair, [sparse],
    "Both operands on the union of their voxels: `auto [p, q] = sparse_union(a, b)`.",
    operand(a, sparse), operand(b, sparse)) {
  const CoordinateSet set = set_union(a.coordinate_set(), b.coordinate_set());
  return {reindex(a, set), reindex(b, set)};
}

ESPALIER_DETAIL_COMPOSITE(sparse_intersection, detail::SparsePair, [sparse],
                          "Both operands on the voxels that they share.", operand(a, sparse),
                          operand(b, sparse)) {
  const CoordinateSet set = set_intersection(a.coordinate_set(), b.coordinate_set());
  return {reindex(a, set), reindex(b, set)};
}

ESPALIER_DETAIL_COMPOSITE(
    union_add, auto, sparse,
    "The sum on the union of the voxels, where an absent voxel counts as zero.", operand(a, sparse),
    operand(b, sparse)) {
  const auto [first, second] = sparse_union(a, b);
  return first + second;
}

}  // namespace espalier

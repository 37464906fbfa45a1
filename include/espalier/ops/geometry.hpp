// Ops that select, merge or reorder voxels.
#pragma once

#include <utility>

#include "espalier/expr/rule.hpp"
#include "espalier/ops/arithmetic.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(coalesce, sparse, rowwise,
                   "Creates a sparse tensor from rows that may come in any order and may repeat a "
                   "voxel. `feats` is [N, channels…], and `coords` is int32 or int64 [N, 4] as "
                   "(item, x, y, z). Rows with equal coordinates are reduced by `op`, and the "
                   "result is sorted. `declared` may give the grid and the number of items.",
                   tensor(feats), evaluated(coords), option(Reduction, op, Reduction::sum),
                   option(const Declared&, declared, {}))

/// The result of `coalesce_with_inverse`.
struct CoalescedRows {
  /// The sorted, distinct voxels with their reduced features.
  Lazy<SparseTensor> voxels;
  /// int32 [N]: the row of `voxels` that each input row went into.
  Tensor inverse;
};

namespace detail {
CoalescedRows coalesce_with_inverse(const Arg& feats, const Evaluated& coords, Reduction op,
                                    const Declared& declared);
}

ESPALIER_DETAIL_COMPOSITE(coalesce_with_inverse, CoalescedRows, CoalescedRows,
                          "Like `coalesce`, but also returns the output row of each input row. "
                          "`index_select(voxels, inverse)` copies the merged features back to the "
                          "input rows.",
                          operand(feats), option(const detail::Evaluated&, coords),
                          option(Reduction, op, Reduction::sum),
                          option(const Declared&, declared, {})) {
  return detail::coalesce_with_inverse(detail::lowered(feats), coords, op, declared);
}

ESPALIER_DETAIL_OP(prune, like(x), rowwise,
                   "Keeps the rows of `x` at which `keep` is true, in their order. `keep` is "
                   "evaluated at once. Throws unless it is boolean [N] or [N, 1].",
                   varlen(x), evaluated(keep))

ESPALIER_DETAIL_OP(sort_morton, sparse, rowwise,
                   "Reorders each item's rows along a Morton (Z-order) curve, on which z varies "
                   "fastest.",
                   sparse(x))

ESPALIER_DETAIL_OP(reindex, sparse, rowwise,
                   "Moves the features of `x` onto the coordinate set `set`. Voxels of `set` that "
                   "`x` lacks get zeros, and voxels of `x` that `set` lacks are dropped.",
                   sparse(x), option(const CoordinateSet&, set))

/// `set_union` returns the voxels that are in either set, and `set_intersection` those that are in
/// both. The result is sorted. It has the device and the scale of `a`, and the larger of the two
/// numbers of items.
CoordinateSet set_union(const CoordinateSet& a, const CoordinateSet& b);
CoordinateSet set_intersection(const CoordinateSet& a, const CoordinateSet& b);

namespace detail {
using SparsePair = std::pair<Lazy<SparseTensor>, Lazy<SparseTensor>>;
}

ESPALIER_DETAIL_COMPOSITE(sparse_union, detail::SparsePair, [sparse],
                          "Returns both operands on the union of their voxels, with zeros where "
                          "one had no voxel. Elementwise ops can then combine the pair.",
                          operand(a, sparse), operand(b, sparse)) {
  const CoordinateSet set = set_union(a.coordinate_set(), b.coordinate_set());
  return {reindex(a, set), reindex(b, set)};
}

ESPALIER_DETAIL_COMPOSITE(sparse_intersection, detail::SparsePair, [sparse],
                          "Returns both operands on the voxels that they share. Elementwise ops "
                          "can then combine the pair.",
                          operand(a, sparse), operand(b, sparse)) {
  const CoordinateSet set = set_intersection(a.coordinate_set(), b.coordinate_set());
  return {reindex(a, set), reindex(b, set)};
}

ESPALIER_DETAIL_COMPOSITE(union_add, auto, sparse,
                          "Adds two sparse tensors that may have different voxels. The result is "
                          "on the union of the voxels, and an absent voxel counts as zero.",
                          operand(a, sparse), operand(b, sparse)) {
  const auto [first, second] = sparse_union(a, b);
  return first + second;
}

}  // namespace espalier

// Ops that choose, merge or reorder voxels.
#pragma once

#include <utility>

#include "espalier/expr/rule.hpp"
#include "espalier/ops/arithmetic.hpp"

namespace espalier {
namespace detail::rules {

RulePtr coalesce(const Type& feats, const Evaluated& coords, Reduction op,
                 const Declared& declared);
RulePtr prune(const Type& x, const Evaluated& keep);
RulePtr sort_morton(const Type& x);
RulePtr reindex(const Type& x, const CoordSet& target);

}  // namespace detail::rules

/// A sparse tensor from rows in any order, which may repeat a voxel. It is sorted.
template <Expression Feats>
auto coalesce(Feats&& feats, const detail::Evaluated& coords, Reduction op = Reduction::sum,
              const Declared& declared = {}) {
  return detail::by_rule<SparseTensor>(
      detail::rules::coalesce(detail::type_of(feats), coords, op, declared),
      std::forward<Feats>(feats));
}

/// The rows for which `keep`, boolean [rows] or [rows, 1], is true, in their order.
template <Expression X>
auto prune(X&& x, const detail::Evaluated& keep) {
  static_assert(VarLenExpression<X>, "prune needs items: index a dense tensor by the mask instead");
  return detail::by_rule<detail::KindOf<X>>(detail::rules::prune(detail::type_of(x), keep),
                                            std::forward<X>(x));
}

/// Each item's rows along a Morton curve, on which z turns fastest.
template <Expression X>
auto sort_morton(X&& x) {
  return detail::by_rule<SparseTensor>(detail::rules::sort_morton(detail::sparse_type_of(x)),
                                       std::forward<X>(x));
}

/// The features of `x` at the voxels of `set`, and zeros at those that `x` lacks.
template <Expression X>
auto reindex(X&& x, const CoordinateSet& set) {
  return detail::by_rule<SparseTensor>(
      detail::rules::reindex(detail::sparse_type_of(x), detail::coord_set_of(set)),
      std::forward<X>(x));
}

/// The voxels of either set, or of both, sorted. The result has the scale of `a`, and as many
/// items as the one with more.
CoordinateSet set_union(const CoordinateSet& a, const CoordinateSet& b);
CoordinateSet set_intersection(const CoordinateSet& a, const CoordinateSet& b);

/// Both operands on the union of their voxels: `auto [p, q] = sparse_union(a, b)`.
template <Expression A, Expression B>
std::pair<Lazy<SparseTensor>, Lazy<SparseTensor>> sparse_union(const A& a, const B& b) {
  const CoordinateSet set = set_union(a.coordinate_set(), b.coordinate_set());
  return {reindex(a, set), reindex(b, set)};
}

template <Expression A, Expression B>
std::pair<Lazy<SparseTensor>, Lazy<SparseTensor>> sparse_intersection(const A& a, const B& b) {
  const CoordinateSet set = set_intersection(a.coordinate_set(), b.coordinate_set());
  return {reindex(a, set), reindex(b, set)};
}

template <Expression A, Expression B>
auto union_add(const A& a, const B& b) {
  const auto [first, second] = sparse_union(a, b);
  return first + second;
}

}  // namespace espalier

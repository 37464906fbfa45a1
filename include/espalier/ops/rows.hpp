// Moving rows by tensors of row numbers, as between points and voxels.
//
// An index is int32 or int64, and -1 stands for no row. It is evaluated and checked when the
// expression is built; what is derived from it is kept with it, so assign one that is used again.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {
namespace detail::rules {

RulePtr index_select(const Type& x, const Evaluated& index);
RulePtr scatter_reduce(const Type& x, const Evaluated& index, std::int64_t rows, Reduction op);
RulePtr scatter_reduce(const Type& x, const Evaluated& index, const CoordSet& rows, Reduction op);

}  // namespace detail::rules

/// Row `index[i]` of `x` for each i, or zeros. The result has the kind and the rows of `index`.
template <Expression X, Expression Index>
auto index_select(X&& x, const Index& index) {
  return detail::by_rule<detail::KindOf<Index>>(
      detail::rules::index_select(detail::type_of(x), index), std::forward<X>(x));
}

/// A dense tensor of `rows` rows. Row r reduces, in order, the rows i of `x` with `index[i]` = r.
template <Expression X, Expression Index>
auto scatter_reduce(X&& x, const Index& index, std::int64_t rows, Reduction op = Reduction::sum) {
  return detail::by_rule<Tensor>(detail::rules::scatter_reduce(detail::type_of(x), index, rows, op),
                                 std::forward<X>(x));
}

/// Likewise onto the voxels of a set.
template <Expression X, Expression Index>
auto scatter_reduce(X&& x, const Index& index, const CoordinateSet& set,
                    Reduction op = Reduction::sum) {
  return detail::by_rule<SparseTensor>(
      detail::rules::scatter_reduce(detail::type_of(x), index, detail::coord_set_of(set), op),
      std::forward<X>(x));
}

}  // namespace espalier

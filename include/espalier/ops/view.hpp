// Other arrangements of the same elements: index arithmetic in the kernel that reads them.
//
// Of a sparse or variable-length operand, axis 0 is the items, 1 a row's first axis and -1 its
// last.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {
namespace detail::rules {

RulePtr reshape(const Type& x, const Dims& shape);
RulePtr unsqueeze(const Type& x, int dim);
RulePtr squeeze(const Type& x, int dim);
RulePtr permute(const Type& x, const Dims& order);
RulePtr transpose(const Type& x, int dim0, int dim1);
RulePtr repeat_interleave(const Type& x, std::int64_t repeats, int dim);

}  // namespace detail::rules

/// `shape` is that of a dense tensor, or of one row of any other. One size may be -1.
template <Expression X>
auto reshape(X&& x, const Dims& shape) {
  return detail::by_rule<detail::KindOf<X>>(detail::rules::reshape(detail::type_of(x), shape),
                                            std::forward<X>(x));
}

/// Adds an axis of size 1, which becomes axis `dim`.
template <Expression X>
auto unsqueeze(X&& x, int dim) {
  return detail::by_rule<detail::KindOf<X>>(detail::rules::unsqueeze(detail::type_of(x), dim),
                                            std::forward<X>(x));
}

/// Removes an axis of size 1.
template <Expression X>
auto squeeze(X&& x, int dim) {
  return detail::by_rule<detail::KindOf<X>>(detail::rules::squeeze(detail::type_of(x), dim),
                                            std::forward<X>(x));
}

/// Axis i of the result is axis `order[i]` of `x`. Items stay first.
template <Expression X>
auto permute(X&& x, const Dims& order) {
  return detail::by_rule<detail::KindOf<X>>(detail::rules::permute(detail::type_of(x), order),
                                            std::forward<X>(x));
}

template <Expression X>
auto transpose(X&& x, int dim0 = -2, int dim1 = -1) {
  return detail::by_rule<detail::KindOf<X>>(
      detail::rules::transpose(detail::type_of(x), dim0, dim1), std::forward<X>(x));
}

/// Each entry of an axis, `repeats` times in a row.
template <Expression X>
auto repeat_interleave(X&& x, std::int64_t repeats, int dim) {
  return detail::by_rule<detail::KindOf<X>>(
      detail::rules::repeat_interleave(detail::type_of(x), repeats, dim), std::forward<X>(x));
}

}  // namespace espalier

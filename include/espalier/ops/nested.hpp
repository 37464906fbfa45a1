// Cutting each item to a length of its own.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {
namespace detail::rules {

RulePtr narrow_items(const Type& x, const Dims& starts, const Dims& lengths);

}  // namespace detail::rules

/// Item i is `lengths[i]` rows from `starts[i]` of item i of `x`, which has items or is dense
/// [items, length, channels…]. One start, or one length, serves every item. A sparse `x` loses its
/// coordinates.
template <Expression X>
auto narrow_items(X&& x, const Dims& starts, const Dims& lengths) {
  return detail::by_rule<VarLenTensor>(
      detail::rules::narrow_items(detail::type_of(x), starts, lengths), std::forward<X>(x));
}

}  // namespace espalier

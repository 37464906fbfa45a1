// Softmax along one axis of a dense tensor or of each row, or along the rows of each item.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {
namespace detail::rules {

RulePtr softmax(const Type& x, int dim, bool logarithm);
RulePtr item_softmax(const Type& x, bool logarithm);

}  // namespace detail::rules

template <Expression X>
auto softmax(X&& x, int dim = -1) {
  return detail::by_rule<detail::KindOf<X>>(detail::rules::softmax(detail::type_of(x), dim, false),
                                            std::forward<X>(x));
}

template <Expression X>
auto log_softmax(X&& x, int dim = -1) {
  return detail::by_rule<detail::KindOf<X>>(detail::rules::softmax(detail::type_of(x), dim, true),
                                            std::forward<X>(x));
}

/// Along the ragged axis: each channel adds up to 1 over each item's rows.
template <Expression X>
auto item_softmax(X&& x) {
  static_assert(VarLenExpression<X>, "item_softmax needs items, and this expression is dense");
  return detail::by_rule<detail::KindOf<X>>(detail::rules::item_softmax(detail::type_of(x), false),
                                            std::forward<X>(x));
}

template <Expression X>
auto item_log_softmax(X&& x) {
  static_assert(VarLenExpression<X>, "item_log_softmax needs items, and this expression is dense");
  return detail::by_rule<detail::KindOf<X>>(detail::rules::item_softmax(detail::type_of(x), true),
                                            std::forward<X>(x));
}

}  // namespace espalier

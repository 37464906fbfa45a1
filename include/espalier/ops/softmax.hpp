// Softmax along one axis of a dense tensor, or of each row of any other.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {
namespace detail::rules {

RulePtr softmax(const Type& x, int dim, bool logarithm);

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

}  // namespace espalier

// The matrix product.
#pragma once

#include "espalier/expr/expr.hpp"

namespace espalier {
namespace detail {

TermPtr matmul(const Arg& a, const Arg& b);

}  // namespace detail

ESPALIER_DETAIL_COMPOSITE(matmul, auto, like(a),
                          "Multiplies matrices by NumPy's rules, broadcasting any batch axes. If "
                          "`a` is sparse or variable-length with features [N, D], each row is "
                          "multiplied by a vector [D], by a matrix [D, E], or by its own item's "
                          "matrix if `b` is [B, D, E]. Throws if the inner sizes differ or the "
                          "batch axes do not broadcast.",
                          operand(a), operand(b, dense)) {
  static_assert(DenseExpression<decltype(b)>, "matmul takes a dense second operand");
  return Lazy<detail::KindOf<decltype(a)>>(detail::matmul(detail::lowered(a), detail::lowered(b)));
}

}  // namespace espalier

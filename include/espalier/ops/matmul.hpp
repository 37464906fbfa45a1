// The matrix product.
#pragma once

#include "espalier/expr/expr.hpp"

namespace espalier {
namespace detail {

TermPtr matmul(const Arg& a, const Arg& b);

}  // namespace detail

ESPALIER_DETAIL_COMPOSITE(
    matmul, auto, like(a),
    "As NumPy's. A sparse or variable-length `a` multiplies each row by a matrix or a vector `b`, "
    "or by its own item's matrix if `b` is [items, D, E].",
    operand(a), operand(b, dense)) {
  static_assert(DenseExpression<decltype(b)>, "matmul takes a dense second operand");
  return Lazy<detail::KindOf<decltype(a)>>(detail::matmul(detail::lowered(a), detail::lowered(b)));
}

}  // namespace espalier

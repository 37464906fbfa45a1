// Elementwise arithmetic. Integers wrap on overflow, and `/` is true division.
#pragma once

#include "espalier/ops/compare.hpp"

namespace espalier {

// clang-format off

// The formulas of these three are in core/formula.hpp, because the IR needs them.
#define ESPALIER_DETAIL_CORE_OPERATOR(name, symbol)       \
  ESPALIER_DETAIL_SCALAR_TAG(name)                        \
  ESPALIER_DETAIL_BINARY_FUNCTION(name, name)             \
  ESPALIER_DETAIL_BINARY_FUNCTION(operator symbol, name)  \
  ESPALIER_DETAIL_LIST_SCALAR_OP(name, "The operator `x " #symbol " y`.", {"y", "tensor"})
ESPALIER_DETAIL_CORE_OPERATOR(add, +)
ESPALIER_DETAIL_CORE_OPERATOR(sub, -)
ESPALIER_DETAIL_CORE_OPERATOR(mul, *)
#undef ESPALIER_DETAIL_CORE_OPERATOR

ESPALIER_DETAIL_OPERATOR(div, /, floating, "It is true division, so integer operands give float32.",
                         primitive::infix("/", 6)(x, y), 1 / y, -x / y / y)
ESPALIER_DETAIL_BINARY(floor_divide, numeric,
                       "Divides and rounds towards −∞, like Python's `//`. An integer divisor of "
                       "0 gives 0.", primitive::call("floored_quotient", 24)(x, y), 0, 0)
ESPALIER_DETAIL_OPERATOR(remainder, %, numeric,
                         "The result has the sign of the divisor, as in Python. An integer "
                         "divisor of 0 gives 0.",
                         primitive::call("floored_remainder", 24)(x, y), 1, -floor_divide(x, y))

ESPALIER_DETAIL_UNARY(neg, modular, "Negates each element.", primitive::negate(x), -1)
/// `-x` is `neg(x)`.
ESPALIER_DETAIL_UNARY_FUNCTION(operator-, neg)
ESPALIER_DETAIL_UNARY(abs, numeric, "Computes the absolute value.",
                      primitive::call("abs", 1)(x), sign(x))
ESPALIER_DETAIL_UNARY(square, modular, "Computes `x * x`.", x * x)
ESPALIER_DETAIL_UNARY(reciprocal, floating, "Computes `1 / x`. Integers give float32.", 1 / x)
ESPALIER_DETAIL_UNARY(sign, numeric,
                      "Returns -1 for a negative element, 1 for a positive one, and 0 for zero or "
                      "NaN.", where(x > 0, 1, where(x < 0, -1, 0)))

ESPALIER_DETAIL_BINARY(maximum, same,
                       "Returns the larger of `x` and `y`, or NaN if either is NaN. Where they "
                       "are equal, each gets half of the gradient.",
                       where(x != x, x, primitive::call("greater_of", 1)(x, y)),
                       0.5f * ((x > y) + (x >= y)), 0.5f * ((y > x) + (y >= x)))
ESPALIER_DETAIL_BINARY(minimum, same,
                       "Returns the smaller of `x` and `y`, or NaN if either is NaN. Where they "
                       "are equal, each gets half of the gradient.",
                       where(x != x, x, primitive::call("lesser_of", 1)(x, y)),
                       0.5f * ((x < y) + (x <= y)), 0.5f * ((y < x) + (y <= x)))

// Unlike the two above, these give `x` its whole gradient at the bound itself.
ESPALIER_DETAIL_SCALAR_OP(clamp_min, 2, same, maximum(x, y), x >= y, x < y)
ESPALIER_DETAIL_SCALAR_OP(clamp_max, 2, same, minimum(x, y), x <= y, x > y)
ESPALIER_DETAIL_LIST_OP("clamp",
                        "Limits `x` to the range from `low` to `high`, which are numbers or "
                        "tensors. An element that equals a bound keeps its whole gradient.",
                        "like(x)",
                        {{"x", "tensor"}, {"low", "tensor"}, {"high", "tensor"}}, __FILE__)
// clang-format on

template <detail::TensorOperand X, detail::TensorOrNumber Low, detail::TensorOrNumber High>
auto clamp(X&& x, Low&& low, High&& high) {
  return detail::apply_scalar_op<op::clamp_max>(
      detail::apply_scalar_op<op::clamp_min>(std::forward<X>(x), std::forward<Low>(low)),
      std::forward<High>(high));
}

template <detail::IsFormula X, detail::OperandOrNumber Low, detail::OperandOrNumber High>
constexpr Formula clamp(X x, Low low, High high) {
  return detail::apply_scalar_op<op::clamp_max>(detail::apply_scalar_op<op::clamp_min>(x, low),
                                                high);
}

/// `x += y` means `x = x + y`, and likewise `-=`, `*=`, `/=` and `%=`. They rebind `x` to a new
/// tensor, so other tensors that shared its memory are unchanged.
ESPALIER_DETAIL_COMPOUND(+=, +)
ESPALIER_DETAIL_COMPOUND(-=, -)
ESPALIER_DETAIL_COMPOUND(*=, *)
ESPALIER_DETAIL_COMPOUND(/=, /)
ESPALIER_DETAIL_COMPOUND(%=, %)

}  // namespace espalier

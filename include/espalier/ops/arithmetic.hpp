// Arithmetic. Integers wrap on overflow.
#pragma once

#include "espalier/ops/elementwise.hpp"

namespace espalier {

ESPALIER_DETAIL_OPERATOR(add, +, modular, 1, "x + y")
ESPALIER_DETAIL_OPERATOR(sub, -, modular, 1, "x - y")
ESPALIER_DETAIL_OPERATOR(mul, *, modular, 1, "x * y")
/// True division: integers give float32.
ESPALIER_DETAIL_OPERATOR(div, /, floating, 6, "x / y")

/// As Python's `//` and `%`: the remainder has the divisor's sign. An integer divisor of 0 gives 0.
ESPALIER_DETAIL_BINARY(floor_divide, numeric, 24, "each_lane(FlooredQuotient(), x, y)")
ESPALIER_DETAIL_OPERATOR(remainder, %, numeric, 24, "each_lane(FlooredRemainder(), x, y)")

ESPALIER_DETAIL_UNARY(neg, modular, 1, "-x")
ESPALIER_DETAIL_UNARY(abs, numeric, 1, "abs(x)")
ESPALIER_DETAIL_UNARY(square, modular, 1, "x * x")
ESPALIER_DETAIL_UNARY(reciprocal, floating, 6, "1.f / x")
ESPALIER_DETAIL_UNARY(sign, numeric, 3, "x > 0 ? all<T>(1) : x < 0 ? all<T>(-1) : all<T>(0)")

/// A NaN on either side gives NaN.
ESPALIER_DETAIL_BINARY(maximum, same, 2, "x != x ? x : x > y ? x : y")
ESPALIER_DETAIL_BINARY(minimum, same, 2, "x != x ? x : x < y ? x : y")

template <TensorOperand X>
auto operator-(X&& x) {
  return neg(std::forward<X>(x));
}

template <TensorOperand X, Operand Low, Operand High>
auto clamp(X&& x, Low&& low, High&& high) {
  return minimum(maximum(std::forward<X>(x), std::forward<Low>(low)), std::forward<High>(high));
}

// `x += y` is `x = x + y`: it rebinds `x`, and other tensors that shared its memory are unchanged.

template <TensorOperand X, Operand Y>
X& operator+=(X& x, Y&& y) {
  return x = x + std::forward<Y>(y);
}
template <TensorOperand X, Operand Y>
X& operator-=(X& x, Y&& y) {
  return x = x - std::forward<Y>(y);
}
template <TensorOperand X, Operand Y>
X& operator*=(X& x, Y&& y) {
  return x = x * std::forward<Y>(y);
}
template <TensorOperand X, Operand Y>
X& operator/=(X& x, Y&& y) {
  return x = x / std::forward<Y>(y);
}

}  // namespace espalier

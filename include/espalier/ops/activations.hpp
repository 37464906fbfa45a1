// Activation functions, as PyTorch defines them. Integer inputs give float32, except in `relu`.
#pragma once

#include "espalier/ops/math.hpp"

namespace espalier {

// clang-format off
ESPALIER_DETAIL_UNARY(relu, numeric, "Replaces negative elements by 0.", where(x < 0, 0, x), x > 0)
ESPALIER_DETAIL_UNARY(sigmoid, floating, "Computes `1 / (1 + exp(-x))`.",
                      primitive::half_call("sigmoid", 20)(x), sigmoid(x) * (1 - sigmoid(x)))
ESPALIER_DETAIL_UNARY(silu, floating, "Computes `x * sigmoid(x)`.", x * sigmoid(x))
ESPALIER_DETAIL_UNARY(gelu, floating,
                      "Computes the exact GELU: `x` times the standard normal distribution "
                      "function of `x`.", 0.5f * x * (1 + erf(x * 0.70710678f)))
// It is written with tanh(u) = 2 sigmoid(2u) - 1.
ESPALIER_DETAIL_UNARY(gelu_tanh, floating,
                      "Approximates `gelu` with tanh, like PyTorch's `approximate='tanh'`.",
                      x * sigmoid(x * (1.59576912f + 0.0713548163f * x * x)))
ESPALIER_DETAIL_UNARY(softplus, floating,
                      "Computes `log(1 + exp(x))`, without overflowing for a large `x`.",
                      relu(x) + log1p(exp(-abs(x))), sigmoid(x))

ESPALIER_DETAIL_SCALAR_OP(leaky_relu, 2, floating, where(x < 0, x * y, x), where(x > 0, 1, y))
ESPALIER_DETAIL_LIST_SCALAR_OP(leaky_relu, "Multiplies negative elements by `negative_slope`.",
                               {"negative_slope", "float", "0.01f"})
ESPALIER_DETAIL_SCALAR_OP(elu, 2, floating, where(x < 0, y * expm1(x), x), where(x > 0, 1, y * exp(x)))
ESPALIER_DETAIL_LIST_SCALAR_OP(elu, "Replaces each negative element by `alpha * (exp(x) - 1)`.",
                               {"alpha", "float", "1.f"})
// clang-format on

template <detail::ElementwiseOperand X>
constexpr auto leaky_relu(X&& x, float negative_slope = 0.01f) {
  return detail::apply_scalar_op<op::leaky_relu>(std::forward<X>(x), negative_slope);
}

template <detail::ElementwiseOperand X>
constexpr auto elu(X&& x, float alpha = 1.f) {
  return detail::apply_scalar_op<op::elu>(std::forward<X>(x), alpha);
}

}  // namespace espalier

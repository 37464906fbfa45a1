// Elementwise mathematical functions. Angles are in radians. Integer and boolean inputs give
// float32, except in `floor`, `ceil` and `round`, which keep an integer dtype.
#pragma once

#include "espalier/ops/arithmetic.hpp"

namespace espalier {

// clang-format off
ESPALIER_DETAIL_UNARY(exp, floating, "Computes e to the power `x`.",
                      primitive::half_call("exp", 14)(x), exp(x))
ESPALIER_DETAIL_UNARY(expm1, floating, "Computes `exp(x) - 1`, without losing precision near 0.",
                      primitive::call("expm1", 24)(x), exp(x))
ESPALIER_DETAIL_UNARY(log, floating, "Computes the natural logarithm.",
                      primitive::call("log", 24)(x), 1 / x)
ESPALIER_DETAIL_UNARY(log1p, floating, "Computes `log(1 + x)`, without losing precision near 0.",
                      primitive::call("log1p", 32)(x), 1 / (1 + x))
ESPALIER_DETAIL_UNARY(exp2, floating, "Computes 2 to the power `x`.",
                      primitive::call("exp2", 14)(x),
                      0.693147181f * exp2(x))
ESPALIER_DETAIL_UNARY(log2, floating, "Computes the logarithm to base 2.",
                      primitive::call("log2", 24)(x),
                      1.44269504f / x)
ESPALIER_DETAIL_UNARY(sqrt, floating, "Computes the square root.",
                      primitive::call("sqrt", 8)(x), 0.5f * rsqrt(x))
ESPALIER_DETAIL_UNARY(rsqrt, floating, "Computes `1 / sqrt(x)`.",
                      primitive::call("rsqrt", 12)(x), -0.5f * rsqrt(x) / x)
ESPALIER_DETAIL_UNARY(sin, floating, "Computes the sine.", primitive::call("sin", 24)(x), cos(x))
ESPALIER_DETAIL_UNARY(cos, floating, "Computes the cosine.", primitive::call("cos", 24)(x), -sin(x))
ESPALIER_DETAIL_UNARY(tan, floating, "Computes the tangent.", sin(x) / cos(x), 1 / square(cos(x)))
ESPALIER_DETAIL_BINARY(atan2, floating,
                       "Computes the angle from −π to π whose tangent is `x / y`, in the quadrant "
                       "that the two signs give. The gradient is 0 where both are 0.",
                       primitive::call("atan2", 48)(x, y),
                       where(x * x + y * y == 0, 0, y / (x * x + y * y)),
                       where(x * x + y * y == 0, 0, -x / (x * x + y * y)))
ESPALIER_DETAIL_UNARY(atan, floating, "Computes the inverse tangent.", atan2(x, 1), 1 / (1 + x * x))
ESPALIER_DETAIL_UNARY(asin, floating, "Computes the inverse sine.",
                      atan2(x, sqrt((1 - x) * (1 + x))), rsqrt((1 - x) * (1 + x)))
ESPALIER_DETAIL_UNARY(acos, floating, "Computes the inverse cosine.",
                      atan2(sqrt((1 - x) * (1 + x)), x), -rsqrt((1 - x) * (1 + x)))
ESPALIER_DETAIL_UNARY(tanh, floating, "Computes the hyperbolic tangent.",
                      primitive::call("tanh", 28)(x), 1 - square(tanh(x)))
ESPALIER_DETAIL_UNARY(erf, floating, "Computes the error function.",
                      primitive::call("erf", 32)(x), 1.12837917f * exp(-x * x))
ESPALIER_DETAIL_BINARY(pow, floating, "Raises `x` to the power `y`.",
                       primitive::call("pow", 64)(x, y),
                       where(y == 0, 0, y * pow(x, y - 1)),
                       where(x == 0 && y >= 0, 0, pow(x, y) * log(x)))

ESPALIER_DETAIL_UNARY(floor, numeric, "Rounds down to an integer. The gradient is 0.",
                      primitive::call("floor", 2)(x), 0)
ESPALIER_DETAIL_UNARY(ceil, numeric, "Rounds up to an integer. The gradient is 0.", -floor(-x))
ESPALIER_DETAIL_UNARY(round, numeric,
                      "Rounds to the nearest integer, and halves to the even one. The gradient is "
                      "0.", primitive::call("round", 2)(x), 0)
// clang-format on

}  // namespace espalier

// Mathematical functions.
#pragma once

#include "espalier/ops/elementwise.hpp"

namespace espalier {

ESPALIER_DETAIL_UNARY(exp, floating, 14, "exp(x)", "exp(x)")
ESPALIER_DETAIL_UNARY(expm1, floating, 24, "expm1(x)", "exp(x)")
ESPALIER_DETAIL_UNARY(log, floating, 24, "log(x)", "1.f / x")
ESPALIER_DETAIL_UNARY(log1p, floating, 32, "log1p(x)", "1.f / (1.f + x)")
ESPALIER_DETAIL_UNARY(sqrt, floating, 8, "sqrt(x)", "0.5f * rsqrt(x)")
ESPALIER_DETAIL_UNARY(rsqrt, floating, 12, "rsqrt(x)", "-0.5f * rsqrt(x) / x")
ESPALIER_DETAIL_UNARY(sin, floating, 24, "sin(x)", "cos(x)")
ESPALIER_DETAIL_UNARY(cos, floating, 24, "cos(x)", "-sin(x)")
ESPALIER_DETAIL_UNARY(tanh, floating, 28, "tanh(x)", "1.f - tanh(x) * tanh(x)")
ESPALIER_DETAIL_UNARY(erf, floating, 32, "erf(x)", "1.12837917f * exp(-x * x)")
ESPALIER_DETAIL_BINARY(pow, floating, 64, "pow(x, y)", "y == 0 ? all<T>(0) : y * pow(x, y - 1.f)",
                       "(x == 0) & (y >= 0) ? all<T>(0) : pow(x, y) * log(x)")

ESPALIER_DETAIL_UNARY(floor, numeric, 2, "floor(x)", "0")
ESPALIER_DETAIL_UNARY(ceil, numeric, 2, "-floor(-x)", "0")
/// Halves go to the even neighbour.
ESPALIER_DETAIL_UNARY(round, numeric, 2, "round(x)", "0")

}  // namespace espalier

// Mathematical functions.
#pragma once

#include "espalier/ops/elementwise.hpp"

namespace espalier {

ESPALIER_DETAIL_UNARY(exp, floating, 14, "exp(x)")
ESPALIER_DETAIL_UNARY(expm1, floating, 24, "expm1(x)")
ESPALIER_DETAIL_UNARY(log, floating, 24, "log(x)")
ESPALIER_DETAIL_UNARY(log1p, floating, 32, "log1p(x)")
ESPALIER_DETAIL_UNARY(sqrt, floating, 8, "sqrt(x)")
ESPALIER_DETAIL_UNARY(rsqrt, floating, 12, "rsqrt(x)")
ESPALIER_DETAIL_UNARY(sin, floating, 24, "sin(x)")
ESPALIER_DETAIL_UNARY(cos, floating, 24, "cos(x)")
ESPALIER_DETAIL_UNARY(tanh, floating, 28, "tanh(x)")
ESPALIER_DETAIL_UNARY(erf, floating, 32, "erf(x)")
ESPALIER_DETAIL_BINARY(pow, floating, 64, "pow(x, y)")

ESPALIER_DETAIL_UNARY(floor, numeric, 2, "floor(x)")
ESPALIER_DETAIL_UNARY(ceil, numeric, 2, "-floor(-x)")
/// Halves go to the even neighbour.
ESPALIER_DETAIL_UNARY(round, numeric, 2, "round(x)")

}  // namespace espalier

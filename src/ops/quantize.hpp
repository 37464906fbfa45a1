// Quantised values in the IR. One is the Map `kDequantize` of its integers, its scale and its zero
// point, so that any op can read it, and a product can find the integers again.
#pragma once

#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

inline constexpr ScalarOp kDequantize{"dequantize", 3, Typing::floating, 3, "(x - z) * y"};

/// A tensor seen as [outer, channels, inner].
struct AroundAxis {
  i64 outer, channels, inner;
};

AroundAxis around_axis(std::string_view op, const Type& x, int axis);

/// The float32 product of two quantised values, summed as integers. Null if they are not both
/// quantised, or not in a way that allows it.
Value integer_product(std::string_view op, const Value& x, const Value& weight, i64 rows,
                      ir::GatherGemm how);

}  // namespace espalier::detail

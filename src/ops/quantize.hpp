// Quantised values in the IR. A quantised value is the Map `kDequantize` of its integers, its scale
// and its zero point. So any op can read it, and a GEMM can match the Map to find the integers.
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

/// Returns the float32 product of two quantised values, accumulated in int32. It returns null if
/// either is not quantised, or if their quantisation does not allow an integer GEMM.
Value integer_product(std::string_view op, const Value& x, const Value& weight, i64 rows,
                      ir::GatherGemm how);

}  // namespace espalier::detail

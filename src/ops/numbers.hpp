// Range checks and rounding for scalars that are combined with a tensor of a narrower dtype.
#pragma once

#include <string_view>

#include "core/numbers.hpp"
#include "espalier/core/dtype.hpp"
#include "espalier/core/value.hpp"

namespace espalier::detail {

/// Throws if a result of `dtype` cannot hold `number`. As in PyTorch, uint8 also accepts -255 to
/// -1, which wrap.
void check_fits(std::string_view op, i64 number, DType dtype);

/// Throws for an unsigned number of 2⁶³ or more, which only wrapping arithmetic can take as int64.
void check_signed(std::string_view op, const Scalar& number);

/// Rounds `number` to the dtype `half`, which is float16 or bfloat16.
float rounded_to_half(double number, DType half);

}  // namespace espalier::detail

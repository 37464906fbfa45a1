// Numbers that meet a tensor of a narrower dtype.
#pragma once

#include <string_view>

#include "core/numbers.hpp"
#include "espalier/core/dtype.hpp"
#include "espalier/core/value.hpp"

namespace espalier::detail {

/// Refuses an integer that a result of `dtype` would have to hold, and cannot. As in PyTorch, uint8
/// takes the negatives of its values too, and wraps them.
void check_fits(std::string_view op, i64 number, DType dtype);

/// Refuses an unsigned number from 2⁶³ up, which only arithmetic that wraps can take for an int64.
void check_signed(std::string_view op, const Scalar& number);

/// The nearest value of `half`, which is float16 or bfloat16.
float rounded_to_half(double number, DType half);

}  // namespace espalier::detail

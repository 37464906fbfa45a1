// The small pieces of IR that many ops are lowered to.
#pragma once

#include <string_view>

#include "espalier/expr/term.hpp"
#include "ir/builders.hpp"

namespace espalier::detail {

using ir::along_rows, ir::apply, ir::constant, ir::in_every_row, ir::take_rows, ir::whole;

/// `converted` casts `x` to `dtype`. `in_registers` casts it only to the register type of `dtype`.
Value converted(const Value& x, DType dtype);
Value in_registers(const Value& x, DType dtype);
/// The last step of an op: casts `x` to the result's dtype, and labels it with the op's name.
Value named(const Value& x, DType dtype, std::string_view label);

/// Applies a gain and a bias over the last axis, either of which may be null. The value gets the
/// dtype of `result`, and `label` as its name.
Value scale_and_shift(Value x, const Value& gain, const Value& bias, const Type& result,
                      std::string_view label);

}  // namespace espalier::detail

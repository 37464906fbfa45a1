// What linear layers and convolutions share.
#pragma once

#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

/// An identity op that marks a stored matrix as verified 2:4. It has the same id as `copy`, so it
/// must be recognised by its address.
inline constexpr ScalarOp kSemiStructured{"semi_structured", 1, Typing::same, 0, "x", "1"};

/// Checks the ranks of a convolution's operands, and returns its kernel size.
Int3 kernel_of(std::string_view op, const Type& x, const Type& weight, Int3 dilation);

/// Checks the operands and returns the result's type. `weight` is [Co, Ci] or
/// [Co, taps…, Ci / groups], and the caller has checked its rank. The shapes give the number of
/// groups.
Type check_product(std::string_view op, const Type& x, const Type& weight, const Type& bias);

Value lower_product(std::string_view op, ir::RelationPtr rows, const Type& result, const Arg& x,
                    const Arg& weight, const Arg& bias);

/// Fuses `channel2spatial` into a convolution. If `x` is a convolution, with or without a bias,
/// whose rows each hold `children` blocks of `width` channels, this computes only the `rows` blocks
/// that `slots` picks. It returns null if `x` is anything else, or if fusing would not pay.
Value convolve_children(const Value& x, const ir::Relation& slots, i64 rows, i64 children,
                        i64 width);

}  // namespace espalier::detail

// What linear layers and convolutions share.
#pragma once

#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

/// Marks a stored matrix that has been found to be 2:4. Only its address tells it from a copy.
inline constexpr ScalarOp kSemiStructured{"semi_structured", 1, Typing::same, 0, "x", "1"};

/// A convolution's kernel, once the ranks of its operands are checked.
Int3 kernel_of(std::string_view op, const Type& x, const Type& weight, Int3 dilation);

/// `weight` is [Co, Ci], or [Co, taps…, Ci / groups], of a rank that the caller has checked. The
/// number of groups follows from the shapes.
Type check_product(std::string_view op, const Type& x, const Type& weight, const Type& bias);

Value lower_product(std::string_view op, ir::RelationPtr rows, const Type& result, const Arg& x,
                    const Arg& weight, const Arg& bias);

/// If `x` is a convolution, with or without a bias, whose rows hold `children` runs of `width`:
/// just the `rows` runs that `slots` picks. Null if it is not, or if that would not pay.
Value convolve_children(const Value& x, const ir::Relation& slots, i64 rows, i64 children,
                        i64 width);

}  // namespace espalier::detail

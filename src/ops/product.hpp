// What linear layers and convolutions share.
#pragma once

#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

/// Checks the ranks of a convolution's operands, and returns its kernel size.
Int3 kernel_of(std::string_view op, const Type& x, const Type& weight, Int3 dilation);

/// Checks the operands and returns the result's type. `weight` is [Co, Ci] or
/// [Co, taps…, Ci / groups], and the caller has checked its rank. The shapes give the number of
/// groups.
Type check_product(std::string_view op, const Type& x, const Type& weight, const Type& bias);

Value lower_product(std::string_view op, ir::RelationPtr rows, const Type& result, const Arg& x,
                    const Arg& weight, const Arg& bias);

}  // namespace espalier::detail

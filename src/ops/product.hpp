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

/// The value that a GEMM of `x` should have as its weight. See runtime/stowed_weight.hpp.
Value for_gemm(const Value& x, const Value& weight);

/// The float32 sum over rows of gradientᵀ · source, for each of the GEMM's taps.
Value weight_gradient(const ir::GatherGemm& node, const Value& source, const Value& gradient,
                      Device device);

}  // namespace espalier::detail

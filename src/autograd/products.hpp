// The gradients of a GatherGemm's operands.
#pragma once

#include "ir/node.hpp"

namespace espalier::detail {

/// Returns the gradient of the source: another GatherGemm, over the transposed index map.
Value source_gradient(const ir::GatherGemm& node, const Value& weight, const Value& gradient,
                      i64 source_size, DType dtype);

/// Returns the gradient of the weight, in float32.
Value gradient_of_weight(const ir::GatherGemm& node, const Value& source, const Value& gradient,
                         Device device);

}  // namespace espalier::detail

// The gradients of a GatherGemm's operands.
#pragma once

#include "ir/node.hpp"

namespace espalier::detail {

/// The transposed product: the same skeleton, over the transposed table.
Value source_gradient(const ir::GatherGemm& node, const Value& weight, const Value& gradient,
                      i64 source_size, DType dtype);

/// It is float32.
Value weight_gradient(const ir::GatherGemm& node, const Value& source, const Value& gradient,
                      Device device);

}  // namespace espalier::detail

// The gradient of a Reduce's source.
#pragma once

#include <span>

#include "ir/node.hpp"

namespace espalier::detail {

struct FoldStage {
  const ir::Reduce* node;
  i64 size, source_size;
};

Value sum_gradient(const FoldStage& stage, const Value& gradient);

/// Returns the gradient of `source` for a product, maximum or minimum. The first of `stages`
/// reduces `source`, and each later stage reduces the result of the one before.
Value fold_gradient(std::span<const FoldStage> stages, const Value& source, const Value& gradient);

}  // namespace espalier::detail

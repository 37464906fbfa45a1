// Attention's mask, bias and dropout, as operands that have an element for each score.
#pragma once

#include <functional>

#include "espalier/ops/attention.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

struct ScoreTerm {
  /// Absent if there is no such term.
  std::optional<ir::ScoreStrides> strides = {};
  std::function<Value()> value = [] { return Value(); };
};

/// The bias, with −∞ where the mask is false.
ScoreTerm score_bias(std::string_view op, const Type& q, const Type& k,
                     const AttentionOptions& options);
/// 0 for a weight that is dropped, and otherwise 1 / (1 − p).
ScoreTerm score_dropout(const Type& q, const Type& k, const AttentionOptions& options);

}  // namespace espalier::detail

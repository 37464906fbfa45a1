// Attention's mask, bias and dropout, as operands that have an element for each score.
#pragma once

#include <optional>

#include "espalier/ops/attention.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {

struct ScoreTerm {
  /// Absent if there is no such term.
  std::optional<ir::ScoreStrides> strides = {};
  Lazy<Tensor> elements = {};

  Value value() const { return strides ? Access::term(elements).value : nullptr; }
};

/// The number of rows of q, k or v, in all items. Each row has all the heads.
inline i64 rows_of_heads(const Type& x) { return x.shape.slice(0, x.shape.rank() - 2).numel(); }

/// The bias, with −∞ where the mask is false.
ScoreTerm score_bias(std::string_view op, const Type& q, const Type& k,
                     const AttentionOptions& options);
/// 0 for a weight that is dropped, and otherwise 1 / (1 − p).
ScoreTerm score_dropout(const Type& q, const Type& k, const AttentionOptions& options);

}  // namespace espalier::detail

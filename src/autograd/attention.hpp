// The gradients of attention.
#pragma once

#include <array>

#include "ir/node.hpp"

namespace espalier::detail {

/// The operands of an Attend that have an element for each score. Either may be null.
struct ScoreOperands {
  Value bias, dropout;
  bool bias_is_wanted = false;
  Device device = {};
};

struct BiasGradient {
  Value values;
  /// If it is not null, the gradient is zero but for these int64 elements, which may repeat.
  Value places = {};
};

struct AttentionGradients {
  std::array<Value, 3> of_qkv;
  BiasGradient of_bias = {};
};

/// The float32 gradients of q, k and v, and of the bias if that is wanted. Two kernels compute the
/// first three, and neither stores any scores.
AttentionGradients attention_gradients(const ir::Attend& how, const Value& q, const Value& k,
                                       const Value& v, const Value& result, const Value& gradient,
                                       const ScoreOperands& terms = {});

}  // namespace espalier::detail

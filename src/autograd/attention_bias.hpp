// The gradient of attention's bias.
#pragma once

#include "autograd/attention.hpp"

namespace espalier::detail {

/// `g` is the result's gradient, and `statistics` are those of the queries' pass.
struct AttentionValues {
  Value q, k, v, g, statistics;
};

/// Each score's gradient, summed along the axes over which the bias was broadcast. If most pairs of
/// a query and a key attend, it is an expression over all pairs, so a kernel that reduces it stores
/// no scores. Otherwise it lists the pairs that do.
BiasGradient bias_gradient(const ir::Attend& how, const AttentionValues& values,
                           const ScoreOperands& terms);

}  // namespace espalier::detail

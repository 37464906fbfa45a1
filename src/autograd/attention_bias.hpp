// The gradient of attention's bias.
#pragma once

#include "autograd/attention.hpp"

namespace espalier::detail {

/// `g` is the result's gradient, and `statistics` are those of the queries' pass.
struct AttentionValues {
  Value q, k, v, g, statistics;
};

/// Each score's gradient, summed along the axes over which the bias was broadcast. It is an
/// expression over every pair of a query and a key, so a kernel that reduces it stores no scores.
Value bias_gradient(const ir::Attend& how, const AttentionValues& values,
                    const ScoreOperands& terms);

}  // namespace espalier::detail

// The derivative of attention.
#pragma once

#include <array>

#include "ir/node.hpp"

namespace espalier::detail {

/// Returns the gradients of an Attend's q, k and v as lazy values, in any floating-point dtype.
/// `how` describes the forward node, `result` is its output and `gradient` is the output's
/// gradient.
std::array<Value, 3> attention_gradients(const ir::Attend& how, const Value& q, const Value& k,
                                         const Value& v, const Value& result,
                                         const Value& gradient);

}  // namespace espalier::detail

// The derivative of attention.
#pragma once

#include <array>

#include "ir/node.hpp"

namespace espalier::detail {

/// The gradients of an Attend's q, k and v, as lazy values of their sizes, in any floating dtype.
/// `how` is a forward pass, `result` its value and `gradient` that value's gradient.
std::array<Value, 3> attention_gradients(const ir::Attend& how, const Value& q, const Value& k,
                                         const Value& v, const Value& result,
                                         const Value& gradient);

}  // namespace espalier::detail

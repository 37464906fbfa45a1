// The derivatives of elementwise ops.
#pragma once

#include "ir/node.hpp"

namespace espalier::detail {

/// Bit 0, 1 or 2 is set if the code names `x`, `y` or `z`.
unsigned operands_in(std::string_view code);

/// An id for an op that holds a user's code.
u64 next_custom_id();

/// The op whose body is the partial derivative of `op` by an operand.
const ScalarOp& partial_of(const ScalarOp& op, int operand);

}  // namespace espalier::detail

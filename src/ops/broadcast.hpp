// Lining operands up.
#pragma once

#include <span>

#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

/// The shape, space, device and role of an elementwise result.
Type broadcast_types(std::string_view op, std::span<const Type* const> operands);

/// Gives an operand a value at each of the result's elements.
void broadcast(Arg& operand, const Type& result);

/// The dims that walk `to` and read a row-major `from`, whose axes line up with the last of `to`.
ir::AffineMap broadcast_dims(const Shape& from, const Shape& to);

}  // namespace espalier::detail

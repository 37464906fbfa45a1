// Broadcasting the operands of elementwise ops.
#pragma once

#include <optional>
#include <span>

#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

/// Returns nothing if the shapes do not broadcast.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// Returns the shape, coordinate set, device and role of an elementwise result.
Type broadcast_types(std::string_view op, std::span<const Type* const> operands);

/// Replaces the operand's value by one that is broadcast to the shape of `result`.
void broadcast(Arg& operand, const Type& result);

/// Returns the map from each index of `to` to the element of a row-major `from` that it reads. The
/// axes of `from` line up with the last axes of `to`.
ir::AffineMap broadcast_dims(const Shape& from, const Shape& to);

}  // namespace espalier::detail

// Computing a few elements of a value that is too large to compute whole, such as a bias that has
// one for every pair of rows. `places` are int64 indices of elements.
#pragma once

#include "ir/node.hpp"

namespace espalier::detail {

/// Whether each element of such a node follows from operands' elements that `operand_places` can
/// list: it is a Map, a Gather with no table and no padding, or a sum within rows.
bool is_traceable(const ir::Node::Payload& node);
Value operand_places(const ir::Node::Payload& node, const Value& places);

/// `places` as the int32 that a table takes, for a value of `size` elements.
Value narrow_places(const Value& places, i64 size);

Value elements_at(const Value& x, const Value& places);

}  // namespace espalier::detail

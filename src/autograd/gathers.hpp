// The transposes of Gathers: each source element gets the sum of what its readers have.
#pragma once

#include "ir/node.hpp"

namespace espalier::detail {

/// `x` has the relation's rows, of `width`, and the result has its `source_rows`.
Value transpose_rows(const Value& x, const ir::RelationPtr& relation, i64 source_rows, i64 width);

Value transpose_gather(const Value& x, const ir::Gather& node, i64 source_size);

}  // namespace espalier::detail

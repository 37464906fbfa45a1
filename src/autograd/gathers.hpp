// The transpose of a Gather, which is its derivative: each source element gets the sum of the
// result elements that read it.
#pragma once

#include "ir/node.hpp"

namespace espalier::detail {

/// Transposes a gather of rows. `x` has a row of `width` for each result row of `relation`, and the
/// result has `source_rows` rows.
Value transpose_rows(const Value& x, const ir::RelationPtr& relation, i64 source_rows, i64 width);

Value transpose_gather(const Value& x, const ir::Gather& node, i64 source_size);

}  // namespace espalier::detail

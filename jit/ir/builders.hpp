// Short ways to build the commonest nodes.
#pragma once

#include "ir/node.hpp"

namespace espalier::detail::ir {

/// Applies `op` in float32 to values of `size` elements, as an unlabelled inner step of an op.
Value apply(const ScalarOp& op, i64 size, Source x, Source y = {}, Source z = {});

/// Makes a scalar operand that holds an integer exactly.
inline Source whole(i64 number) { return {nullptr, {static_cast<double>(number), number}}; }
Value constant(i64 number, DType dtype, i64 size);

/// Gathers the rows of `x` that `sources` picks. A row without a source is zeros.
Value take_rows(Value x, RelationPtr sources, i64 rows, i64 width, std::string_view label = {});

/// Broadcasts a column of `rows` elements to [rows, width].
Value along_rows(Value column, i64 rows, i64 width);
/// Broadcasts a row of `width` elements to [rows, width].
Value in_every_row(Value row, i64 rows, i64 width);

}  // namespace espalier::detail::ir

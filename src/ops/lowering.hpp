// The small pieces of IR that many ops are lowered to.
#pragma once

#include <string_view>

#include "espalier/expr/term.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

/// Applies `op` in float32 to values of `size` elements, as an unlabelled inner step of an op.
Value apply(const ScalarOp& op, i64 size, Source x, Source y = {}, Source z = {});

/// Makes a scalar operand that holds an integer exactly.
inline Source whole(i64 number) { return {nullptr, {static_cast<double>(number), number}}; }
Value constant(i64 number, DType dtype, i64 size);
/// `converted` casts `x` to `dtype`. `in_registers` casts it only to the register type of `dtype`.
Value converted(const Value& x, DType dtype);
Value in_registers(const Value& x, DType dtype);
/// The last step of an op: casts `x` to the result's dtype, and labels it with the op's name.
Value named(const Value& x, DType dtype, std::string_view label);

/// Gathers the rows of `x` that `sources` picks. A row without a source is zeros.
Value take_rows(Value x, ir::RelationPtr sources, i64 rows, i64 width, std::string_view label = {});

/// Broadcasts a column of `rows` elements to [rows, width].
Value along_rows(Value column, i64 rows, i64 width);
/// Broadcasts a row of `width` elements to [rows, width].
Value in_every_row(Value row, i64 rows, i64 width);

/// Applies a gain and a bias over the last axis, either of which may be null. The value gets the
/// dtype of `result`, and `label` as its name.
Value scale_and_shift(Value x, const Value& gain, const Value& bias, const Type& result,
                      std::string_view label);

}  // namespace espalier::detail

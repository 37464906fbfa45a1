// The small pieces of IR that many ops are lowered to.
#pragma once

#include <string_view>

#include "espalier/expr/term.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

/// `op` on float32 values of `size` elements, as an inner step of some op.
Value apply(const ScalarOp& op, i64 size, Source x, Source y = {}, Source z = {});

/// An integer as an operand, exactly.
inline Source whole(i64 number) { return {nullptr, {static_cast<double>(number), number}}; }
Value constant(i64 number, DType dtype, i64 size);
/// `x` as `dtype`; or only in the registers of `dtype`.
Value converted(const Value& x, DType dtype);
Value in_registers(const Value& x, DType dtype);
/// An op's last step, which gives the value its dtype and its name.
Value named(const Value& x, DType dtype, std::string_view label);

/// The rows of `x` that `sources` picks; zeros where it picks none.
Value take_rows(Value x, ir::RelationPtr sources, i64 rows, i64 width, std::string_view label = {});

/// Each of `rows` elements, across a row of `width`.
Value along_rows(Value column, i64 rows, i64 width);
/// A row of `width`, in each of `rows`.
Value in_every_row(Value row, i64 rows, i64 width);

/// Applies a gain and a bias over the last axis, either of which may be null, and gives the value
/// its result's dtype and its op's name.
Value scale_and_shift(Value x, const Value& gain, const Value& bias, const Type& result,
                      std::string_view label);

}  // namespace espalier::detail

// Checks and lowerings that many ops share.
#pragma once

#include <string_view>

#include "core/text.hpp"
#include "espalier/expr/term.hpp"
#include "ir/node.hpp"
#include "space/space.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {

/// Kernels index a row's columns with an int.
inline constexpr i64 kMaxWidth = i64{1} << 30;

constexpr DType promote(DType a, DType b) {
  if (std::min(a, b) == uint8 && std::max(a, b) == int8) return int32;
  return a != b && is_floating(a) && is_floating(b) ? float32 : std::max(a, b);
}

inline bool is_given(const Type& operand) { return operand.role != Role::absent; }

void check_device(std::string_view op, std::string_view name, const Type& operand, const Type& x);
void check_floating(std::string_view op, std::string_view name, const Type& operand);

void check_width(std::string_view op, const Type& x, i64 width);
/// Refuses features that are not [rows, channels].
void check_matrix(std::string_view op, const Type& x);
/// The result of a norm over the last axis.
Type check_norm(std::string_view op, const Type& x, const Type& gain, const Type& bias, float eps);

/// The size of the last axis of `x`, which may not be its rows.
i64 channels_of(std::string_view op, const Type& x);

/// Checks a gain or a bias, if there is one, and widens the result's dtype to hold it.
void check_per_channel(std::string_view op, std::string_view name, const Type& operand,
                       Type& result);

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
Value take_rows(Value x, RelationPtr sources, i64 rows, i64 width, std::string_view label = {});

/// Each of `rows` elements, across a row of `width`.
Value along_rows(Value column, i64 rows, i64 width);
/// A row of `width`, in each of `rows`.
Value in_every_row(Value row, i64 rows, i64 width);

/// Applies a gain and a bias over the last axis, either of which may be null, and gives the value
/// its result's dtype and its op's name.
Value scale_and_shift(Value x, const Value& gain, const Value& bias, const Type& result,
                      std::string_view label);

}  // namespace espalier::detail

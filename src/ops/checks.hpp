// The checks of operands that many ops share.
#pragma once

#include <string_view>

#include "coords/coord_set.hpp"
#include "core/text.hpp"
#include "espalier/expr/rule.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {

/// Kernels index a row's columns with an int.
inline constexpr i64 kMaxWidth = i64{1} << 30;

constexpr DType promote(DType a, DType b) {
  if (std::min(a, b) == uint8 && std::max(a, b) == int8) return int32;
  return a != b && is_floating(a) && is_floating(b) ? float32 : std::max(a, b);
}

inline bool is_given(const Type& operand) { return operand.role != Role::absent; }
/// Whether its first axis is rows or items, and so is no axis of channels.
inline bool has_rows(const Type& type) {
  return type.coord_set != nullptr || type.role != Role::plain;
}

void check_device(std::string_view op, std::string_view name, const Type& operand, const Type& x);
void check_floating(std::string_view op, std::string_view name, const Type& operand);
/// Refuses a `gradient` that does not fit the value that `what` names.
void check_gradient(std::string_view op, std::string_view what, const Type& of,
                    const Type& gradient);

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

/// `dim` as an axis from 0 of a shape of `rank`.
int axis_of(std::string_view op, const Shape& shape, i64 dim, int rank);
int axis_of(std::string_view op, const Type& x, i64 dim);

/// Likewise, but not the items.
int axis_within_rows(std::string_view op, const Type& x, i64 dim);

/// The elements in each entry of axis 0.
i64 entry_width(std::string_view op, const Type& x);

/// The buffer of a boolean operand of `shape`. If it has rows, they must be those of `x`.
const BufferPtr& mask_of(std::string_view op, const Evaluated& mask, const Type& x,
                         const Shape& shape);

}  // namespace espalier::detail

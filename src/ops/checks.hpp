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
/// Whether the type's first axis counts rows or items, and so is not an axis of channels.
inline bool has_rows(const Type& type) {
  return type.coord_set != nullptr || type.role != Role::plain;
}

void check_device(std::string_view op, std::string_view name, const Type& operand, const Type& x);
void check_floating(std::string_view op, std::string_view name, const Type& operand);
/// Throws unless `gradient` can be the gradient of a value of type `of`. `what` names that value.
void check_gradient(std::string_view op, std::string_view what, const Type& of,
                    const Type& gradient);

void check_width(std::string_view op, const Type& x, i64 width);
/// Refuses features that are not [rows, channels].
void check_matrix(std::string_view op, const Type& x);
/// Checks the operands of a norm over the last axis, and returns the type of its result.
Type check_norm(std::string_view op, const Type& x, const Type& gain, const Type& bias, float eps);

/// Returns the size of the last axis of `x`. Throws if that axis counts its rows.
i64 channels_of(std::string_view op, const Type& x);

/// Checks a gain or a bias, if there is one, and widens the result's dtype to hold it.
void check_per_channel(std::string_view op, std::string_view name, const Type& operand,
                       Type& result);

/// Resolves `dim`, which may be negative, to an axis from 0 to `rank` - 1, or throws.
int axis_of(std::string_view op, const Shape& shape, i64 dim, int rank);
int axis_of(std::string_view op, const Type& x, i64 dim);

/// Like `axis_of`, but refuses the axis of items.
int axis_within_rows(std::string_view op, const Type& x, i64 dim);

/// Returns the number of elements for each index of axis 0.
i64 entry_width(std::string_view op, const Type& x);

/// Checks that `mask` is boolean and has `shape`, and returns its buffer. If the mask and `x` both
/// have coordinate sets, their rows must match.
const BufferPtr& mask_of(std::string_view op, const Evaluated& mask, const Type& x,
                         const Shape& shape);

}  // namespace espalier::detail

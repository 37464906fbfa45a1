#include "ops/checks.hpp"

namespace espalier::detail {

void check_device(std::string_view op, std::string_view name, const Type& operand, const Type& x) {
  if (operand.device == x.device) return;
  fail(op, name, " is on the device ", operand.device, ", but the input is on ", x.device);
}

void check_floating(std::string_view op, std::string_view name, const Type& operand) {
  if (!is_floating(operand.dtype))
    fail(op, name, " must be floating-point, but is ", operand.dtype);
}

void check_gradient(std::string_view op, std::string_view what, const Type& of,
                    const Type& gradient) {
  if (gradient.shape == of.shape && gradient.device == of.device && is_floating(gradient.dtype)) {
    if (of.coord_set != nullptr && gradient.coord_set != nullptr)
      common_coord_set(op, *of.coord_set, *gradient.coord_set);
    return;
  }
  fail(op, what, " is ", of.dtype, ' ', of.shape, " on ", of.device, ", but its gradient is ",
       gradient.dtype, ' ', gradient.shape, " on ", gradient.device);
}

void check_width(std::string_view op, const Type& x, i64 width) {
  if (width > kMaxWidth)
    fail(op, "a row of ", x.shape, " has more than the limit of ", kMaxWidth, " elements");
}

void check_matrix(std::string_view op, const Type& x) {
  if (x.shape.rank() == 2) return;
  fail(op, "the input's features must be [rows, channels], but their shape is ", x.shape);
}

Type check_norm(std::string_view op, const Type& x, const Type& gain, const Type& bias, float eps) {
  check_floating(op, "the input", x);
  channels_of(op, x);
  if (!(eps >= 0)) fail(op, "eps must not be negative, but is ", eps);
  Type result = x;
  check_per_channel(op, "the gain", gain, result);
  check_per_channel(op, "the bias", bias, result);
  return result;
}

i64 channels_of(std::string_view op, const Type& x) {
  if (x.shape.rank() < (has_rows(x) ? 2 : 1)) {
    fail(op, "the input needs an axis of channels, but its shape is ", x.shape);
  }
  if (x.shape[-1] > kMaxWidth)
    fail(op, x.shape[-1], " channels are more than the limit of ", kMaxWidth);
  return x.shape[-1];
}

void check_per_channel(std::string_view op, std::string_view name, const Type& operand,
                       Type& result) {
  if (!is_given(operand)) return;
  check_device(op, name, operand, result);
  if (operand.shape.rank() != 1 || operand.shape[0] != result.shape[-1]) {
    fail(op, name, " must have the shape [", result.shape[-1], "], one for each channel, but has ",
         operand.shape);
  }
  check_floating(op, name, operand);
  result.dtype = promote(result.dtype, operand.dtype);
}

int axis_of(std::string_view op, const Shape& shape, i64 dim, int rank) {
  if (dim < -rank || dim >= rank) fail(op, "axis ", dim, " is out of range for the shape ", shape);
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

int axis_of(std::string_view op, const Type& x, i64 dim) {
  const int rank = x.shape.rank();
  // A sparse tensor's `shape()` has three more axes than its features, so this mistake is common.
  if (x.coord_set != nullptr && (dim < -rank || dim >= rank)) {
    fail(op, "axis ", dim, " is out of range for features of the shape ", x.shape,
         ": 0 is the items, 1 a row's first axis and -1 its last");
  }
  return axis_of(op, x.shape, dim, rank);
}

int axis_within_rows(std::string_view op, const Type& x, i64 dim) {
  const int axis = axis_of(op, x, dim);
  if (axis == 0 && x.coord_set != nullptr)
    fail(op, "axis 0 is the items, and this op works within each row");
  return axis;
}

i64 entry_width(std::string_view op, const Type& x) {
  if (x.shape.rank() == 0) fail(op, "the input needs an axis of rows, but its shape is []");
  const i64 width = x.shape.slice(1).numel();
  check_width(op, x, width);
  return width;
}

const BufferPtr& mask_of(std::string_view op, const Evaluated& mask, const Type& x,
                         const Shape& shape) {
  const Type& type = mask.type();
  check_device(op, "the mask", type, x);
  if (type.dtype != boolean) fail(op, "the mask must be boolean, but is ", type.dtype);
  if (type.coord_set != nullptr && x.coord_set != nullptr)
    common_coord_set(op, *x.coord_set, *type.coord_set);
  if (type.shape != shape)
    fail(op, "the mask must have the shape ", shape, ", but has ", type.shape);
  return buffer_of(mask.term());
}

}  // namespace espalier::detail

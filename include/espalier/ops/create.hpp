// Creating dense tensors. They are lazy, so inside an expression they take no memory.
//
// `options` is a dtype, a device or `{dtype, device}`. The default is float32 on the CPU.
#pragma once

#include <concepts>
#include <cstdint>

#include "espalier/expr/rule.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier {
namespace detail {

TermPtr filled_like(const Type& type, const Number& value);

inline Type dense_type(const Shape& shape, TensorOptions options) {
  return {.shape = shape, .device = options.device, .dtype = options.dtype};
}

}  // namespace detail

ESPALIER_DETAIL_COMPOSITE(full, Lazy<Tensor>, dense,
                          "Returns a tensor of `shape` whose elements all equal `value`. Throws "
                          "if `value` is an integer that the dtype cannot hold.",
                          option(const Shape&, shape), number(value),
                          option(TensorOptions, options, {})) {
  return Lazy<Tensor>(
      detail::filled_like(detail::dense_type(shape, options), detail::Number(value)));
}

ESPALIER_DETAIL_COMPOSITE(zeros, Lazy<Tensor>, dense,
                          "Returns a tensor of `shape` that is filled with zeros.",
                          option(const Shape&, shape), option(TensorOptions, options, {}));
ESPALIER_DETAIL_COMPOSITE(ones, Lazy<Tensor>, dense,
                          "Returns a tensor of `shape` that is filled with ones.",
                          option(const Shape&, shape), option(TensorOptions, options, {}));

ESPALIER_DETAIL_COMPOSITE(full_like, auto, like(x),
                          "Returns a tensor that is filled with `value`, and has the kind, shape, "
                          "voxels, dtype and device of `x`. The values of `x` are not computed.",
                          model(x), number(value)) {
  return Lazy<detail::KindOf<decltype(x)>>(
      detail::filled_like(detail::type_of(x), detail::Number(value)));
}

ESPALIER_DETAIL_COMPOSITE(zeros_like, auto, like(x),
                          "Returns zeros with the kind, shape, voxels, dtype and device of `x`.",
                          model(x)) {
  return full_like(x, 0);
}

ESPALIER_DETAIL_COMPOSITE(ones_like, auto, like(x),
                          "Returns ones with the kind, shape, voxels, dtype and device of `x`.",
                          model(x)) {
  return full_like(x, 1);
}

ESPALIER_DETAIL_COMPOSITE(arange, Lazy<Tensor>, dense,
                          "Returns an int64 vector that counts from `start` up to but not "
                          "including `stop`, in steps of `step`. The arguments must be integers. "
                          "Throws if `step` is 0.",
                          option(std::int64_t, start), option(std::int64_t, stop),
                          option(std::int64_t, step, 1), option(Device, device, {}));
/// These count in steps of 1, and the second starts at 0.
Lazy<Tensor> arange(std::int64_t start, std::int64_t stop, Device device);
Lazy<Tensor> arange(std::int64_t stop, Device device = {});

/// A real bound would be truncated without a word. Scale the integers instead.
template <class Start, class Stop = int, class Step = int>
requires std::floating_point<Start> || std::floating_point<Stop> || std::floating_point<Step>
void arange(Start, Stop = {}, Step = {}, Device = {}) = delete;

}  // namespace espalier

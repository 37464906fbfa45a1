// New tensors. They are lazy: in an expression they take no memory.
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

ESPALIER_DETAIL_COMPOSITE(full, Lazy<Tensor>, dense, "A tensor whose elements are all `value`.",
                          option(const Shape&, shape), number(value),
                          option(TensorOptions, options, {})) {
  return Lazy<Tensor>(
      detail::filled_like(detail::dense_type(shape, options), detail::Number(value)));
}

ESPALIER_DETAIL_COMPOSITE(zeros, Lazy<Tensor>, dense, "A tensor of zeros.",
                          option(const Shape&, shape), option(TensorOptions, options, {}));
ESPALIER_DETAIL_COMPOSITE(ones, Lazy<Tensor>, dense, "A tensor of ones.",
                          option(const Shape&, shape), option(TensorOptions, options, {}));

ESPALIER_DETAIL_COMPOSITE(
    full_like, auto, like(x),
    "With the kind, the rows, the dtype and the device of `x`, which is not read.", model(x),
    number(value)) {
  return Lazy<detail::KindOf<decltype(x)>>(
      detail::filled_like(detail::type_of(x), detail::Number(value)));
}

ESPALIER_DETAIL_COMPOSITE(zeros_like, auto, like(x), "Zeros, with the type and the rows of `x`.",
                          model(x)) {
  return full_like(x, 0);
}

ESPALIER_DETAIL_COMPOSITE(ones_like, auto, like(x), "Ones, with the type and the rows of `x`.",
                          model(x)) {
  return full_like(x, 1);
}

ESPALIER_DETAIL_COMPOSITE(arange, Lazy<Tensor>, dense,
                          "int64, from `start` up to but not including `stop`.",
                          option(std::int64_t, start), option(std::int64_t, stop),
                          option(std::int64_t, step, 1), option(Device, device, {}));
Lazy<Tensor> arange(std::int64_t start, std::int64_t stop, Device device);
Lazy<Tensor> arange(std::int64_t stop, Device device = {});

/// A real bound would be truncated without a word. Scale the integers instead.
template <class Start, class Stop = int, class Step = int>
requires std::floating_point<Start> || std::floating_point<Stop> || std::floating_point<Step>
void arange(Start, Stop = {}, Step = {}, Device = {}) = delete;

}  // namespace espalier

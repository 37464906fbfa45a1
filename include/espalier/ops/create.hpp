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

template <class T>
requires std::is_arithmetic_v<T> Lazy<Tensor> full(const Shape& shape, T value,
                                                   TensorOptions options = {}) {
  return Lazy<Tensor>(
      detail::filled_like(detail::dense_type(shape, options), detail::Number(value)));
}

Lazy<Tensor> zeros(const Shape& shape, TensorOptions options = {});
Lazy<Tensor> ones(const Shape& shape, TensorOptions options = {});

/// With the kind, the rows, the dtype and the device of `x`, which is not read.
template <Expression X, class T>
requires std::is_arithmetic_v<T>
auto full_like(const X& x, T value) {
  return Lazy<detail::KindOf<X>>(detail::filled_like(detail::type_of(x), detail::Number(value)));
}

template <Expression X>
auto zeros_like(const X& x) {
  return full_like(x, 0);
}

template <Expression X>
auto ones_like(const X& x) {
  return full_like(x, 1);
}

/// int64, from `start` up to but not including `stop`.
Lazy<Tensor> arange(std::int64_t start, std::int64_t stop, std::int64_t step = 1,
                    Device device = {});
Lazy<Tensor> arange(std::int64_t start, std::int64_t stop, Device device);
Lazy<Tensor> arange(std::int64_t stop, Device device = {});

/// A real bound would be truncated without a word. Scale the integers instead.
template <class Start, class Stop = int, class Step = int>
requires std::floating_point<Start> || std::floating_point<Stop> || std::floating_point<Step>
void arange(Start, Stop = {}, Step = {}, Device = {}) = delete;

}  // namespace espalier

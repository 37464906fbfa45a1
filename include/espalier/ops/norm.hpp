// Normalisation.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(layer_norm, like(x), rowwise,
                   "Normalises the last axis, then applies `gain` and `bias`, each [channels] "
                   "or `{}`.",
                   tensor(x), optional(gain), optional(bias), option(float, eps, 1e-5f))

ESPALIER_DETAIL_OP(rms_norm, like(x), rowwise,
                   "Divides by the root mean square of the last axis, then applies `gain`.",
                   tensor(x), optional(gain, {}), option(float, eps, 1e-6f))

ESPALIER_DETAIL_OP(group_norm, like(x), rowwise,
                   "Normalises each group of channels over each item's rows. A dense tensor is "
                   "[items, …, channels].",
                   tensor(x), option(std::int64_t, groups), optional(gain, {}), optional(bias, {}),
                   option(float, eps, 1e-5f))

namespace detail {

/// A real number. In its place PyTorch takes a shape, which would otherwise pass for a huge eps.
struct Epsilon {
  template <class T>
  requires std::is_arithmetic_v<T> Epsilon(T number) : value(static_cast<float>(number)) {
    static_assert(std::is_floating_point_v<T>,
                  "a norm takes no shape, since it is over the last axis: this argument is eps");
  }

  float value;
};

}  // namespace detail

template <Expression X>
auto layer_norm(X&& x, detail::Epsilon eps = 1e-5f) {
  return espalier::layer_norm(std::forward<X>(x), {}, {}, eps.value);
}

template <Expression X>
auto rms_norm(X&& x, detail::Epsilon eps) {
  return espalier::rms_norm(std::forward<X>(x), {}, eps.value);
}

}  // namespace espalier

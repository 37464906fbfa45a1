// Normalisation. The input must be floating-point, and `eps` must not be negative. A `gain` or a
// `bias` is [C], or `{}` for none.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(layer_norm, like(x), rowwise,
                   "Normalises the last axis to a mean of 0 and a variance of 1, with `eps` added "
                   "to the variance. It then multiplies by `gain` and adds `bias`, each of which "
                   "is [C] or absent.",
                   tensor(x), optional(gain), optional(bias), option(float, eps, 1e-5f))

ESPALIER_DETAIL_OP(rms_norm, like(x), rowwise,
                   "Divides by the root mean square of the last axis, with `eps` added to the "
                   "mean square. It then multiplies by `gain`, which is [C] or absent.",
                   tensor(x), optional(gain, {}), option(float, eps, 1e-6f))

ESPALIER_DETAIL_OP(group_norm, like(x), rowwise,
                   "Splits the channels into `groups` groups, and normalises each group over all "
                   "the rows of each item. It then multiplies by `gain` and adds `bias`, each "
                   "[C]. A dense input is [B, …, C], with the channels last. It takes three "
                   "kernel launches. Throws unless `groups` divides C.",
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

/// Normalises without a gain or a bias. Unlike PyTorch's function it takes no shape, so an integer
/// for `eps` does not compile.
template <Expression X>
auto layer_norm(X&& x, detail::Epsilon eps = 1e-5f) {
  return espalier::layer_norm(std::forward<X>(x), {}, {}, eps.value);
}

/// Normalises without a gain.
template <Expression X>
auto rms_norm(X&& x, detail::Epsilon eps) {
  return espalier::rms_norm(std::forward<X>(x), {}, eps.value);
}

}  // namespace espalier

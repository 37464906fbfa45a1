// Dropout. The random mask is never stored: the backward pass computes it again from a key that is
// drawn when the expression is built.
#pragma once

#include "espalier/ops/random.hpp"

namespace espalier {
namespace detail {

/// Gives `p` back, so that it can be checked where a member is initialised.
float dropout_probability(float p);
TermPtr dropout(const Arg& x, float p, bool training, Generator& generator);
TermPtr drop_path(const Arg& x, float p, bool training, Generator& generator);

}  // namespace detail

ESPALIER_DETAIL_COMPOSITE(dropout, auto, like(x),
                          "Zeroes each element with probability `p`, and divides the others by 1 "
                          "− `p`. If `training` is false, it returns `x` unchanged. Throws unless "
                          "`x` is floating-point and `p` is from 0 to 1.",
                          operand(x), option(float, p, 0.5f), option(bool, training, true),
                          option(Generator&, generator, default_generator())) {
  return Lazy<detail::KindOf<decltype(x)>>(
      detail::dropout(detail::lowered(x), p, training, generator));
}

ESPALIER_DETAIL_COMPOSITE(drop_path, auto, like(x),
                          "Applies stochastic depth. It is like `dropout`, but zeroes whole "
                          "items, or whole entries of a dense tensor's first axis.",
                          operand(x), option(float, p), option(bool, training, true),
                          option(Generator&, generator, default_generator())) {
  return Lazy<detail::KindOf<decltype(x)>>(
      detail::drop_path(detail::lowered(x), p, training, generator));
}

}  // namespace espalier

// Dropout as a module.
#pragma once

#include "espalier/nn/linear.hpp"
#include "espalier/ops/dropout.hpp"

namespace espalier::nn {

/// In training mode, applies `dropout` with the probability `p` and the default generator.
/// Otherwise it returns its input.
struct Dropout : ModuleBase<Dropout> {
  BOOST_HANA_DEFINE_STRUCT(Dropout);
  float p;

  explicit Dropout(float probability = 0.5f) : p(detail::dropout_probability(probability)) {}

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return dropout(x, p, is_training());
  }
};

/// In training mode, applies `drop_path` (stochastic depth) with the probability `p`. Otherwise it
/// returns its input.
struct DropPath : ModuleBase<DropPath> {
  BOOST_HANA_DEFINE_STRUCT(DropPath);
  float p;

  explicit DropPath(float probability = 0) : p(detail::dropout_probability(probability)) {}

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return drop_path(x, p, is_training());
  }
};

}  // namespace espalier::nn

// Dropout as a module.
#pragma once

#include "espalier/nn/linear.hpp"
#include "espalier/ops/dropout.hpp"

namespace espalier::nn {

/// Applies `dropout` with the default generator in training mode, and does nothing otherwise.
struct Dropout : ModuleBase<Dropout> {
  BOOST_HANA_DEFINE_STRUCT(Dropout);
  float p;

  explicit Dropout(float probability = 0.5f) : p(detail::dropout_probability(probability)) {}

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return dropout(x, p, is_training());
  }
};

/// Stochastic depth: applies `drop_path` in training mode, and does nothing otherwise.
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

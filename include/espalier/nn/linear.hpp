// Layers that act on each row separately. They take dense, variable-length and sparse tensors.
#pragma once

#include <cstdint>

#include "espalier/nn/module_base.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/linear.hpp"

namespace espalier {
namespace detail {

/// The return type of a module whose result is the same kind of tensor as its input `X`.
template <class X>
using LazyOf = Lazy<KindOf<X>>;

}  // namespace detail

namespace nn {

/// The options of `Linear`.
struct LinearOptions {
  /// Whether the layer has a bias.
  bool bias = true;
};

/// Applies `linear`, with a `weight` [out_features, in_features] and a `bias` [out_features].
struct Linear : ModuleBase<Linear> {
  BOOST_HANA_DEFINE_STRUCT(Linear, (Parameter, weight), (Parameter, bias));

  Linear(std::int64_t in_features, std::int64_t out_features, LinearOptions options = {});

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return linear(x, weight, bias);
  }
};

/// Returns its input unchanged.
struct Identity : ModuleBase<Identity> {
  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return x;
  }
};

/// The base of the activation modules. It can hold any one of them by value.
class Activation : public ModuleBase<Activation> {
 public:
  BOOST_HANA_DEFINE_STRUCT(Activation);

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return detail::elementwise(*op_, x);
  }

 protected:
  explicit Activation(const detail::ScalarOp& op) : op_(&op) {}

 private:
  const detail::ScalarOp* op_;
};

/// Applies `relu`.
struct ReLU : Activation {
  ReLU() : Activation(detail::scalar_ops::relu) {}
};

/// Applies `silu`.
struct SiLU : Activation {
  SiLU() : Activation(detail::scalar_ops::silu) {}
};

/// Applies `gelu`.
struct GELU : Activation {
  GELU() : Activation(detail::scalar_ops::gelu) {}
};

/// Applies `gelu_tanh`.
struct GELUTanh : Activation {
  GELUTanh() : Activation(detail::scalar_ops::gelu_tanh) {}
};

/// Applies the linear layer `first`, the `activation`, and the linear layer `second`. Its state
/// dict has `0.weight`, `0.bias`, `2.weight` and `2.bias`, as a `Sequential` of the three would.
struct MLP : ModuleBase<MLP> {
  Linear first;
  Activation activation;
  Linear second;

  MLP(std::int64_t in_features, std::int64_t hidden_features, std::int64_t out_features,
      const Activation& between = SiLU());

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    return second(activation(first(x)));
  }

 private:
  friend class detail::Collector;

  void espalier_detail_collect(const detail::Collector& collector) const;
};

}  // namespace nn
}  // namespace espalier

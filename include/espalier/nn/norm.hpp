// Normalisation layers. They take any kind of tensor, and keep its dtype even if their parameters
// have a wider one. They throw if the input's last axis does not have the layer's number of
// channels.
#pragma once

#include <cstdint>

#include "espalier/nn/linear.hpp"
#include "espalier/ops/convert.hpp"
#include "espalier/ops/norm.hpp"

namespace espalier {
namespace detail {
namespace no_adl {

/// Casts `x` only if its dtype differs, because even a cast to the same dtype forces a rounding.
template <Expression X>
LazyOf<X> with_dtype(const X& x, DType dtype) {
  return x.dtype() == dtype ? LazyOf<X>(x) : LazyOf<X>(cast(x, dtype));
}

}  // namespace no_adl

/// Throws unless `x` has `expected` channels. A norm without a weight would not notice otherwise.
void check_channels(const char* module, std::int64_t expected, const Type& x);

template <Expression X>
void check_channels(const char* module, std::int64_t expected, const X& x) {
  check_channels(module, expected, type_of(x, module));
}

}  // namespace detail

namespace nn {

/// The options of `LayerNorm` and `GroupNorm`.
struct NormOptions {
  /// Added to the variance. The norms inside residual and transformer blocks use 1e-6.
  float eps = 1e-5f;
  /// Whether the layer has a learned weight and bias.
  bool affine = true;
};

/// Applies `layer_norm` with `eps` over the last axis. The weight and the bias each have `channels`
/// elements.
struct LayerNorm : ModuleBase<LayerNorm> {
  BOOST_HANA_DEFINE_STRUCT(LayerNorm, (Parameter, weight), (Parameter, bias));
  std::int64_t channels;
  float eps;

  explicit LayerNorm(std::int64_t num_channels, NormOptions options = {});

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    detail::check_channels("LayerNorm", channels, x);
    return detail::with_dtype(layer_norm(x, weight, bias, eps), x.dtype());
  }
};

/// The options of `RMSNorm`.
struct RMSNormOptions {
  /// Added to the mean square.
  float eps = 1e-6f;
  /// Whether the layer has a learned weight.
  bool affine = true;
};

/// Applies `rms_norm` with `eps` over the last axis. The weight has `channels` elements.
struct RMSNorm : ModuleBase<RMSNorm> {
  BOOST_HANA_DEFINE_STRUCT(RMSNorm, (Parameter, weight));
  std::int64_t channels;
  float eps;

  explicit RMSNorm(std::int64_t num_channels, RMSNormOptions options = {});

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    detail::check_channels("RMSNorm", channels, x);
    return detail::with_dtype(rms_norm(x, weight, eps), x.dtype());
  }
};

/// Applies `group_norm` with `eps`: the `num_channels` channels form `num_groups` groups, and each
/// group is normalised over the rows of each item.
struct GroupNorm : ModuleBase<GroupNorm> {
  BOOST_HANA_DEFINE_STRUCT(GroupNorm, (Parameter, weight), (Parameter, bias));
  std::int64_t num_groups, num_channels;
  float eps;

  GroupNorm(std::int64_t groups, std::int64_t channels, NormOptions options = {});

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    detail::check_channels("GroupNorm", num_channels, x);
    return detail::with_dtype(group_norm(x, num_groups, weight, bias, eps), x.dtype());
  }
};

/// The options of `BatchNorm`.
struct BatchNormOptions {
  /// Added to the variance.
  float eps = 1e-5f;
  /// The weight of each new batch in the running statistics, from 0 to 1.
  float momentum = 0.1f;
  /// Whether the layer has a learned weight and bias.
  bool affine = true;
};

/// Normalises each channel (the last axis) over all rows of all items, with the `eps` and
/// `momentum` of its options.
///
/// In training mode it evaluates its input, uses that batch's statistics and updates the running
/// ones. In evaluation mode it applies the running statistics elementwise. A training batch of
/// fewer than two rows also uses those, and leaves them unchanged.
struct BatchNorm : ModuleBase<BatchNorm> {
  BOOST_HANA_DEFINE_STRUCT(BatchNorm, (Parameter, weight), (Parameter, bias),
                           (Buffer, running_mean), (Buffer, running_var),
                           (Buffer, num_batches_tracked));
  float eps, momentum;

  explicit BatchNorm(std::int64_t num_channels, BatchNormOptions options = {});

  template <Expression X>
  detail::LazyOf<X> operator()(const X& x) const {
    detail::check_channels("BatchNorm", running_mean.numel(), x);
    if constexpr (DenseExpression<X>) {
      return normalize(x);
    } else {
      return x.replace(normalize(x.feats()));
    }
  }

 private:
  Lazy<Tensor> normalize(Lazy<Tensor> x) const;
};

}  // namespace nn
}  // namespace espalier

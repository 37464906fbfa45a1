// Normalisation layers. They take any kind of tensor, and keep its dtype even if their parameters
// have a wider one.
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

struct NormOptions {
  float eps = 1e-5f;
  /// Whether there are a weight and a bias.
  bool affine = true;
};

/// Applies `layer_norm` over the last axis.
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

struct RMSNormOptions {
  float eps = 1e-6f;
  /// Whether there is a weight.
  bool affine = true;
};

/// Applies `rms_norm` over the last axis.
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

/// Applies `group_norm`: each group of channels is normalised over the rows of each item.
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

struct BatchNormOptions {
  float eps = 1e-5f;
  /// The weight of each new batch in the running statistics.
  float momentum = 0.1f;
  bool affine = true;
};

/// Normalises each channel (the last axis) over all rows of all items.
///
/// In training mode it evaluates its input, uses that batch's statistics and updates the running
/// ones. In evaluation mode, or for fewer than two rows, it uses the running ones elementwise.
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

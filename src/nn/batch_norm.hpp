// The arithmetic of batch normalisation, apart from its running statistics.
#pragma once

#include <utility>

#include "espalier/expr/expr.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier::detail {

/// The float32 mean and variance of each channel (the last axis) over all rows. They are computed
/// at once. Their gradients stay lazy, and so are added to that of `x` in the kernel that computes
/// it.
std::pair<Lazy<Tensor>, Lazy<Tensor>> batch_moments(const Tensor& x);

/// `weight` and `bias` may be undefined. The result has the dtype of `x`.
Lazy<Tensor> batch_normalized(const Lazy<Tensor>& x, const Lazy<Tensor>& centre,
                              const Lazy<Tensor>& variance, const Lazy<Tensor>& weight,
                              const Lazy<Tensor>& bias, float eps);

}  // namespace espalier::detail

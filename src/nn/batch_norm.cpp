#include "nn/batch_norm.hpp"

#include "espalier/nn/norm.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/reduce.hpp"
#include "ops/checks.hpp"

namespace espalier::detail {

std::pair<Lazy<Tensor>, Lazy<Tensor>> batch_moments(const Lazy<Tensor>& x) {
  const Lazy<Tensor> batch = espalier::reshape(x.float32(), {-1, x.shape()[-1]});
  // Adding the mean deviation corrects the first mean's rounding, so a constant channel gives 0.
  const Lazy<Tensor> rough = espalier::mean(batch, 0);
  return {rough + espalier::mean((batch - rough).detach(), 0), espalier::var(batch, 0)};
}

Lazy<Tensor> batch_normalized(const Lazy<Tensor>& x, const Lazy<Tensor>& centre,
                              const Lazy<Tensor>& variance, const Lazy<Tensor>& weight,
                              const Lazy<Tensor>& bias, float eps) {
  check_floating("BatchNorm", "the input", type_of(x));
  check_channels("BatchNorm", centre.numel(), x);
  Lazy<Tensor> y = (x - centre) * espalier::rsqrt(variance + eps);
  if (weight.defined()) y = y * weight;
  if (bias.defined()) y = y + bias;
  return with_dtype(y, x.dtype());
}

}  // namespace espalier::detail

#include "nn/batch_norm.hpp"

#include "espalier/nn/norm.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/reduce.hpp"
#include "ops/checks.hpp"

namespace espalier::detail {

std::pair<Lazy<Tensor>, Lazy<Tensor>> batch_moments(const Lazy<Tensor>& x) {
  const Lazy<Tensor> batch = espalier::reshape(x.float32(), {-1, x.shape()[-1]});
  // Both moments are taken about a first mean, on which they do not depend. That corrects its
  // rounding, so a constant channel gives 0, and their gradients need no sums of their own.
  const Lazy<Tensor> rough = espalier::mean(batch.detach(), 0), deviations = batch - rough;
  const Lazy<Tensor> error = espalier::mean(deviations, 0);
  return {rough + error, espalier::relu(espalier::mean(espalier::square(deviations), 0) -
                                        espalier::square(error))};
}

Lazy<Tensor> batch_normalized(const Lazy<Tensor>& x, const Lazy<Tensor>& centre,
                              const Lazy<Tensor>& variance, const Lazy<Tensor>& weight,
                              const Lazy<Tensor>& bias, float eps) {
  check_floating("BatchNorm", "the input", type_of(x));
  check_channels("BatchNorm", centre.numel(), x);
  Lazy<Tensor> scale = espalier::rsqrt(variance + eps);
  if (weight.defined()) scale = scale * weight;
  Lazy<Tensor> y = (x - centre) * scale;
  if (bias.defined()) y = y + bias;
  return with_dtype(y, x.dtype());
}

}  // namespace espalier::detail

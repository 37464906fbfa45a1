#include "nn/batch_norm.hpp"

#include "espalier/expr/eval.hpp"
#include "espalier/nn/norm.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/reduce.hpp"
#include "ops/checks.hpp"
#include "ops/fold.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

/// `known`, with `function`'s derivative by `x`.
Lazy<Tensor> as_function_of(const Value& x, const Tensor& known, ir::Call::Function function) {
  if (!ir::is_tracked(x) || x->size == 0) return known;
  function.run = [buffer = buffer_of(known)](ir::Call::Operands) { return buffer; };
  return Lazy<Tensor>(make_term(
      type_of(known), ir::call({x}, float32, known.numel(), std::move(function), "BatchNorm")));
}

}  // namespace

std::pair<Lazy<Tensor>, Lazy<Tensor>> batch_moments(const Tensor& x) {
  const Lazy<Tensor> batch = espalier::reshape(x.float32(), {-1, x.shape()[-1]});
  // Both moments are taken about a first mean. That corrects its rounding, so a constant channel
  // gives 0.
  const Lazy<Tensor> rough = espalier::mean(batch.detach(), 0), deviations = batch.detach() - rough;
  const Lazy<Tensor> error = espalier::mean(deviations, 0);
  const auto [centre, variance] = espalier::eval(
      rough + error,
      espalier::relu(espalier::mean(espalier::square(deviations), 0) - espalier::square(error)));

  const Value values = lowered(x).value, mean = lowered(centre).value;
  const Reducer over_rows("BatchNorm", type_of(batch), {0});
  const auto of_mean = [=](int, const Value& gradient, const Value&) {
    return over_rows.spread(over_rows.average(gradient));
  };
  const auto of_variance = [=](int, const Value& gradient, const Value& saved) {
    const Value deviation =
        apply(scalar_ops::sub, saved->size, in_registers(saved, float32), over_rows.spread(mean));
    return apply(scalar_ops::mul, saved->size, deviation,
                 of_mean(0, apply(scalar_ops::mul, gradient->size, gradient, 2.0), {}));
  };
  return {as_function_of(values, centre, {.derivative = of_mean}),
          as_function_of(values, variance, {.derivative = of_variance, .saved = 0})};
}

Lazy<Tensor> batch_normalized(const Lazy<Tensor>& x, const Lazy<Tensor>& centre,
                              const Lazy<Tensor>& variance, const Lazy<Tensor>& weight,
                              const Lazy<Tensor>& bias, float eps) {
  check_floating("BatchNorm", "the input", type_of(x));
  for (const auto& [name, each] : {std::pair{"the mean", &centre},
                                   {"the variance", &variance},
                                   {"the weight", &weight},
                                   {"the bias", &bias}}) {
    if (!each->defined()) continue;
    if (each->ndim() != 1 || x.ndim() == 0 || each->numel() != x.shape()[-1]) {
      fail("BatchNorm", name, " must have one value for each channel of the input ", x.shape(),
           ", but its shape is ", each->shape());
    }
  }
  Lazy<Tensor> scale = espalier::rsqrt(variance + eps);
  if (weight.defined()) scale = scale * weight;
  Lazy<Tensor> y = (x - centre) * scale;
  if (bias.defined()) y = y + bias;
  return with_dtype(y, x.dtype());
}

}  // namespace espalier::detail

#include "statements.hpp"

namespace bench {

es::Tensor Operands::dense(const es::Shape& shape, float bound) {
  std::uniform_real_distribution<float> uniform(-bound, bound);
  std::vector<float> values(shape.numel());
  for (float& value : values) value = uniform(engine_);
  // Rounded on the host, so that the device runs only what is being measured.
  es::Tensor operand = es::eval(es::Tensor(values, shape).to(dtype_)).to(set_.device());
  count(operand);
  if (leaves_) leaves_->push_back(operand.requires_grad_());
  return operand;
}

Statement adaln(Operands& random, int channels) {
  const es::SparseTensor x = random.sparse(channels);
  const es::Shape per_item{random.items(), channels};
  const es::Tensor scale = random.dense(per_item), shift = random.dense(per_item),
                   gate = random.dense(per_item);
  return {[=] { return x + gate * es::silu(es::layer_norm(x, 1e-6f) * (1.f + scale) + shift); },
          x,
          {scale, shift, gate}};
}

Statement norm_silu(Operands& random, int channels) {
  const es::SparseTensor x = random.sparse(channels);
  const es::Tensor gain = random.dense({channels}), bias = random.dense({channels});
  return {[=] { return es::silu(es::layer_norm(x, 1e-6f) * gain + bias); }, x, {gain, bias}};
}

Statement down_up(Operands& random, int channels) {
  const es::SparseTensor x = random.sparse(channels);
  return {[=] { return x + es::upsample(es::downsample(x, 2), 2); }, x};
}

Statement conv(Operands& random, int channels) {
  const es::SparseTensor x = random.sparse(channels);
  const es::Tensor weight = random.dense({channels, 3, 3, 3, channels}, 0.05f);
  const es::Tensor bias = random.dense({channels});
  return {[=] { return es::subm_conv(x, weight, bias); }, x, {bias}, weight};
}

Statement convnext(Operands& random, int channels) {
  const es::SparseTensor x = random.sparse(channels);
  const int hidden = 4 * channels;
  const es::Tensor weight = random.dense({channels, 3, 3, 3, channels}, 0.05f);
  const es::Tensor up = random.dense({hidden, channels}, 0.1f), up_bias = random.dense({hidden});
  const es::Tensor down = random.dense({channels, hidden}, 0.1f);
  const es::Tensor bias = random.dense({channels}), down_bias = random.dense({channels});
  const es::Tensor gain = random.dense({channels}), shift = random.dense({channels});
  const auto build = [=] {
    const auto h = es::layer_norm(es::subm_conv(x, weight, bias), 1e-6f) * gain + shift;
    return x + es::linear(es::silu(es::linear(h, up, up_bias)), down, down_bias);
  };
  return {build, x, {bias, gain, shift, up_bias, down_bias}, weight};
}

}  // namespace bench

// A file as a user might write it. The benchmark times its compilation; it is never run.
#include <espalier/espalier.hpp>

namespace es = espalier;

struct Weights {
  es::Tensor stem, stem_bias, conv1, bias1, conv2, bias2, gain, bias;
  es::Tensor up, up_bias, down, down_bias, head, head_bias;
};

es::SparseTensor decode(const es::SparseTensor& input, const es::Tensor& time, const Weights& w) {
  const es::Tensor scale = es::linear(es::silu(time), w.stem, w.stem_bias);
  const es::Tensor gate = es::tanh(0.5f * scale) + 1.f;
  es::SparseTensor x = es::linear(input.half(), w.stem, w.stem_bias);
  es::SparseTensor h = es::subm_conv(es::silu(es::layer_norm(x, w.gain, w.bias)), w.conv1, w.bias1);
  h = es::silu(es::layer_norm(h, 1e-6f) * (1.f + scale) + w.bias);
  x = x + gate * es::subm_conv(h, w.conv2, w.bias2);
  x = x + es::linear(es::gelu(es::linear(es::layer_norm(x), w.up, w.up_bias)), w.down, w.down_bias);
  h = es::where(x > 0.f, x, 0.1f * (es::exp(x) - 1.f));
  x = (x - h) / es::sqrt(h * h + 1e-6f);
  return es::sigmoid(es::linear(es::layer_norm(x.float32()), w.head, w.head_bias)) * 2.f - 1.f;
}

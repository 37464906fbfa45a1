// The statements of docs/concepts.md and docs/profiling.md, with their plans and one's source.
#include "manual.hpp"

namespace manual {

void fusion() {
  const es::SparseTensor x = cube(64);
  const es::Tensor gate = es::randn({1, 64}), scale = es::randn({1, 64});
  const es::Tensor w = es::randn({64, 3, 3, 3, 64}), w_qkv = es::randn({192, 64});
  const es::Tensor up = es::randn({256, 64}), down = es::randn({64, 256});

  const std::int64_t before = es::stats().launches;
  auto normed = es::layer_norm(x);        // an expression
  es::Lazy<es::SparseTensor> e = normed;  // holds any expression
  for (int i = 0; i < 8; ++i) e = 0.5f * e + es::silu(e);
  auto [a, b] = es::eval(e, es::tanh(normed));  // runs, once for both
  std::cout << es::stats().launches - before << " launch\n";

  auto gated = x + gate * es::silu(es::layer_norm(x) * (1 + scale));
  std::cout << es::explain(gated);

  std::cout << es::source(gated, es::Device::cuda());

  auto h = es::layer_norm(es::subm_conv(x, w));
  auto convnext = x + es::linear(es::silu(es::linear(h, up)), down);
  std::cout << es::explain(convnext);

  auto residual = x + es::subm_conv(es::silu(h), w);
  std::cout << es::explain(residual);

  es::SparseTensor y = es::fused(x + es::silu(es::layer_norm(es::subm_conv(x, w))));

  std::cout << es::explain(es::subm_conv(es::gelu(x), w));

  std::cout << es::explain(x + es::upsample(es::downsample(x, 2), 2));

  auto joined = es::cat({x, es::slice(x * 2, 1, {0, 16})}, 1);
  std::cout << es::explain(es::relu(joined));

  auto qkv = es::linear(x, w_qkv).reshape({3, 4, -1}).unbind(1);
  auto attended = es::attention(es::rope(es::rms_norm(qkv[0])), es::rope(qkv[1]), qkv[2]);
  std::cout << es::explain(x + attended.reshape(-1));
}

}  // namespace manual

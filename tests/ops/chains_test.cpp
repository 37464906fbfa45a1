// Linear layers that run in the kernel of the product before them.
#include "support/algorithm.hpp"
#include "support/testing.hpp"

namespace {

bool on_cpu() { return !es::default_device().is_cuda(); }

/// Two layers, with a norm in front.
struct Mlp {
  Twin<es::Tensor> up, bias, down;

  Mlp(Samples& samples, std::int64_t in, std::int64_t hidden, std::int64_t out,
      es::DType dtype = es::float32)
      : up(samples.weight({hidden, in}, dtype)),
        bias(samples.dense({hidden}, dtype)),
        down(samples.weight({out, hidden}, dtype)) {}

  auto hidden(const auto& x) const {
    return es::silu(es::linear(es::layer_norm(x), up.tensor, bias.tensor));
  }
  auto operator()(const auto& x) const { return es::linear(hidden(x), down.tensor); }

  Array plain_hidden(const Array& x) const {
    return map(oracle::silu, oracle::linear(oracle::layer_norm(x), up.plain) + bias.plain);
  }
  Array plain(const Array& x) const { return oracle::linear(plain_hidden(x), down.plain); }
};

/// A GPU rounds the operands of its tensor cores, which the oracle does not.
constexpr Precision in_halves(es::DType dtype) {
  return nearly(dtype, dtype == es::float16 ? 3e-3 : 2e-2);
}

}  // namespace

TEST_CASE("a ConvNeXt block is one CPU kernel, with the bits of its parts", "[linear][portable]") {
  Samples samples(160);
  const Cloud cloud = samples.cloud({800, 0, 53});
  const auto x = samples.sparse(cloud, {19});
  const auto weight = samples.weight({19, 3, 3, 3, 19});
  const Mlp mlp(samples, 19, 77, 19);

  const auto y = x.tensor + mlp(es::subm_conv(x.tensor, weight.tensor));
  CHECK(agrees(y, x.plain + mlp.plain(oracle::subm_conv(cloud.voxels, x.plain, weight.plain))));
  CHECK(warm_launches(y) == (on_cpu() ? 1 : 3));

  const es::SparseTensor normed = es::layer_norm(es::subm_conv(x.tensor, weight.tensor));
  const es::SparseTensor hidden = es::silu(es::linear(normed, mlp.up.tensor, mlp.bias.tensor));
  CHECK(same_bits(y.feats(), (x.tensor + es::linear(hidden, mlp.down.tensor)).feats()));
}

TEST_CASE("a chain follows a grouped convolution, under either algorithm", "[host]") {
  Samples samples(166);
  const Cloud cloud = samples.cloud({90, 31});
  const auto x = samples.sparse(cloud, {12});
  const auto weight = samples.weight({40, 3, 3, 3, 6}), matrix = samples.weight({5, 40});
  const bool scatters = GENERATE(false, true);
  const Using setting(scatters ? "gather_scatter" : "implicit_gemm");
  const auto y = es::linear(es::subm_conv(x.tensor, weight.tensor), matrix.tensor);
  const Array conv = oracle::subm_conv(cloud.voxels, x.plain, weight.plain);
  CHECK(agrees(y, oracle::linear(conv, matrix.plain)));
  CHECK(warm_launches(y) == (scatters ? 3 : 1));
}

TEST_CASE("a chain's layers may branch, and be results too", "[linear]") {
  Samples samples(161);
  const auto x = samples.dense({61, 12});
  const Mlp mlp(samples, 12, 40, 12);
  const auto gate = samples.weight({1, 40});

  const auto hidden = mlp.hidden(x.tensor);
  const auto score = es::linear(hidden, gate.tensor);
  const auto y = es::linear(hidden, mlp.down.tensor) * score;
  const Array plain_score = oracle::linear(mlp.plain_hidden(x.plain), gate.plain);
  Together all;
  all.expect("hidden", hidden, mlp.plain_hidden(x.plain));
  all.expect("score", score, plain_score);
  all.expect("gated", y, mlp.plain(x.plain) * plain_score);
  CHECK(all.agree());
  if (on_cpu()) CHECK(warm_launches(hidden, score, y) == 1);
}

TEST_CASE("a later kernel reads a chain's inner layer", "[linear]") {
  Samples samples(162);
  const Cloud cloud = samples.cloud({70, 9});
  const auto x = samples.sparse(cloud, {8}, es::float16);
  const Mlp mlp(samples, 8, 16, 8, es::float16);
  const auto weight = samples.weight({8, 3, 3, 3, 16}, es::float16);

  const auto y = mlp(x.tensor) + es::subm_conv(mlp.hidden(x.tensor), weight.tensor);
  const Array conv = oracle::subm_conv(cloud.voxels, mlp.plain_hidden(x.plain), weight.plain);
  CHECK(agrees(y, mlp.plain(x.plain) + conv, in_halves(es::float16)));
  CHECK(warm_launches(y) == (on_cpu() ? 2 : 3));
}

TEST_CASE("an MLP in a half type is one kernel", "[linear]") {
  using Widths = std::tuple<std::int64_t, std::int64_t, std::int64_t, es::DType>;
  const auto [in, hidden, out, dtype] =
      GENERATE(Widths{128, 512, 128, es::float16}, Widths{40, 72, 24, es::bfloat16});
  CAPTURE(in, hidden, out, dtype);
  Samples samples(163);
  const auto x = samples.dense({141, in}, dtype);
  const Mlp mlp(samples, in, hidden, out, dtype);
  const auto y = es::layer_norm(mlp(x.tensor));
  CHECK(agrees(y, oracle::layer_norm(mlp.plain(x.plain)), in_halves(dtype)));
  CHECK(warm_launches(y) == 1);
}

TEST_CASE("a chain ends where its weights would leave the cache", "[host]") {
  Samples samples(164);
  const auto x = samples.dense({3, 520});
  const Mlp mlp(samples, 520, 2080, 520);
  CHECK(mentions(es::explain(mlp(x.tensor)), {"2 kernels", "stay in the cache"}));
}

TEST_CASE("blocks that share a wide layer's columns give the bits of whole rows", "[host]") {
  Samples samples(165);
  const auto x = samples.dense({103, 300}), weight = samples.weight({1610, 300});
  const auto y = es::linear(es::tanh(x.tensor), weight.tensor);
  CHECK(agrees(y, oracle::linear(map(oracle::tanh, x.plain), weight.plain)));
  const auto [whole, normed] = es::eval(y, es::layer_norm(y));
  CHECK(same_bits(y, whole));
}

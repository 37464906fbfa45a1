#include <cmath>

#include "support/testing.hpp"

namespace {

struct Layer {
  std::int64_t in = 5, out = 7;
  es::DType dtype = es::float32;
  es::Int3 kernel = 3, dilation = 1;
};

void check_layer(const Cloud& cloud, const Layer& layer) {
  CAPTURE(cloud.rows(), layer.in, layer.out, layer.dtype, layer.kernel, layer.dilation);
  const es::Int3 k = layer.kernel, d = layer.dilation;
  Samples samples(40);
  const auto x = samples.sparse(cloud, {layer.in}, layer.dtype);
  const auto weight = samples.weight({layer.out, k.x, k.y, k.z, layer.in}, layer.dtype);
  const auto bias = samples.dense({layer.out}, layer.dtype);

  const es::SparseTensor y = es::subm_conv(x.tensor, weight.tensor, bias.tensor, d);
  CHECK(y.coordinate_set() == cloud.set);
  CHECK(agrees(y,
               oracle::subm_conv(cloud.voxels, x.plain, weight.plain, {d.x, d.y, d.z}) + bias.plain,
               nearly(layer.dtype)));
}

}  // namespace

TEST_CASE("subm_conv at odd and wide channel counts", "[conv]") {
  const Layer layer = GENERATE(Layer{1, 1}, Layer{3, 16}, Layer{64, 64}, Layer{259, 18},
                               Layer{10, 270}, Layer{17, 5, es::float16},
                               Layer{128, 136, es::float16}, Layer{264, 40, es::bfloat16});
  check_layer(Samples(41).cloud({50, 0, 23}), layer);
}

TEST_CASE("subm_conv on one row, and on several tiles", "[conv][portable]") {
  const oracle::Sizes lengths = GENERATE(oracle::Sizes{1}, oracle::Sizes{1500, 0, 1, 810, 0});
  const Layer layer = GENERATE(Layer{}, Layer{32, 32, es::float16}, Layer{16, 24, es::bfloat16});
  check_layer(Samples(42).cloud(lengths), layer);
}

TEST_CASE("subm_conv with other kernels and dilations", "[conv]") {
  const Layer layer =
      GENERATE(Layer{.kernel = 1}, Layer{.kernel = 5}, Layer{.kernel = 2},
               Layer{.kernel = {1, 3, 4}}, Layer{.kernel = {4, 1, 3}, .dilation = {1, 5, 2}},
               Layer{.dilation = 2}, Layer{.dilation = {3, 1, 2}});
  check_layer(Samples(43).cloud({200, 90}), layer);
}

TEST_CASE("subm_conv on solid, scattered and distant voxels", "[conv]") {
  constexpr int kLimit = es::CoordinateSet::kLimit;
  Samples samples(44);
  check_layer(Cloud(samples.voxels({216}, 6)), {});
  check_layer(Cloud(samples.voxels({150}, 1000)), {});
  check_layer(Cloud(samples.voxels({100, 60}, 6, -3)), {});
  check_layer(Cloud(samples.voxels({40, 40}, 4, -kLimit)), {});
  check_layer(Cloud(samples.voxels({40, 40}, 4, kLimit - 3)), {});
}

TEST_CASE("an absent neighbour contributes zero after the prologue", "[conv][portable]") {
  Samples samples(45);
  const Cloud cloud = samples.cloud({60, 0, 45});
  const auto x = samples.sparse(cloud, {6});
  const auto weight = samples.weight({9, 3, 3, 3, 6});
  const auto check = [&](const auto& input, const Array& plain_input) {
    CHECK(agrees(es::subm_conv(input, weight.tensor),
                 oracle::subm_conv(cloud.voxels, plain_input, weight.plain)));
  };

  const auto shift = samples.dense({3, 6}), opacity = samples.dense({cloud.rows(), 1});
  check(x.tensor * es::per_row(opacity.tensor) + shift.tensor + 1,
        x.plain * opacity.plain + cloud.spread(shift.plain) + 1);
  // This one would be NaN for an absent row.
  check(es::abs(x.tensor) / x.tensor, map(oracle::sign, x.plain));
  check(es::sigmoid(es::layer_norm(x.tensor)), map(oracle::sigmoid, oracle::layer_norm(x.plain)));
}

TEST_CASE("a prologue in a half type", "[conv]") {
  Samples samples(46);
  const Cloud cloud = samples.cloud({60, 45});
  const auto x = samples.sparse(cloud, {16});
  const auto weight = samples.weight({16, 3, 3, 3, 16}, es::float16);
  const Array input = rounded(rounded(x.plain + 1, es::float32), es::float16);
  CHECK(agrees(es::subm_conv((x.tensor + 1).half(), weight.tensor),
               oracle::subm_conv(cloud.voxels, input, weight.plain), nearly(es::float16)));
}

TEST_CASE("subm_conv with a norm in its epilogue", "[conv]") {
  const Layer layer = GENERATE(Layer{4, 19}, Layer{4, 300}, Layer{16, 64, es::float16});
  CAPTURE(layer.out, layer.dtype);
  Samples samples(47);
  const Cloud cloud = samples.cloud({80, 0, 51});
  const auto x = samples.sparse(cloud, {layer.in}, layer.dtype);
  const auto skip = samples.sparse(cloud, {layer.out}, layer.dtype);
  const auto weight = samples.weight({layer.out, 3, 3, 3, layer.in}, layer.dtype);
  const auto gate = samples.dense({3, layer.out}, layer.dtype);

  const auto conv = es::subm_conv(x.tensor, weight.tensor);
  const Array plain_conv = oracle::subm_conv(cloud.voxels, x.plain, weight.plain);
  const Array activated = map(oracle::silu, oracle::layer_norm(plain_conv));
  Together all;
  all.expect("conv", conv, plain_conv, nearly(layer.dtype));
  all.expect("block", skip.tensor + gate.tensor * es::silu(es::layer_norm(conv)),
             skip.plain + cloud.spread(gate.plain) * activated, nearly(layer.dtype));
  CHECK(all.agree());
}

TEST_CASE("convolutions in series and side by side", "[conv]") {
  Samples samples(48);
  const Cloud cloud = samples.cloud({70, 30});
  const auto x = samples.sparse(cloud, {6});
  const auto first = samples.weight({6, 3, 3, 3, 6}), second = samples.weight({6, 3, 3, 3, 6});
  const auto conv = [&](const Array& input, const Twin<es::Tensor>& weight) {
    return oracle::subm_conv(cloud.voxels, input, weight.plain);
  };
  CHECK(agrees(es::subm_conv(es::subm_conv(x.tensor, first.tensor), second.tensor),
               conv(conv(x.plain, first), second)));
  CHECK(agrees(es::subm_conv(x.tensor, first.tensor) - es::subm_conv(x.tensor, second.tensor),
               conv(x.plain, first) - conv(x.plain, second)));
}

TEST_CASE("a NaN reaches the voxels that read it and no others", "[conv]") {
  Samples samples(49);
  const Cloud cloud = samples.cloud({120});
  Array spoiled = samples.array({120, 6});
  // Row 0 is what a kernel would read for an absent neighbour if it masked by multiplying.
  spoiled.values[0] = NAN;
  const auto feats = twin(spoiled), weight = samples.weight({6, 3, 3, 3, 6});
  CHECK(agrees(es::subm_conv(es::SparseTensor(feats.tensor, cloud.set), weight.tensor),
               oracle::subm_conv(cloud.voxels, feats.plain, weight.plain)));
}

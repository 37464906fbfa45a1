#include <array>
#include <cmath>

#include "support/testing.hpp"

namespace {

struct Grouped {
  std::int64_t in, out, groups;
  es::DType dtype = es::float32;
  es::Int3 kernel = 3;

  Twin<es::Tensor> weight(Samples& samples) const {
    return samples.weight({out, kernel.x, kernel.y, kernel.z, in / groups}, dtype);
  }
};

}  // namespace

TEST_CASE("grouped and depthwise convolutions", "[conv]") {
  // Groups too narrow to part; bands in a row that no block holds whole; and a depthwise such row.
  const Grouped layer = GENERATE(Grouped{6, 18, 6}, Grouped{64, 288, 2, es::float16},
                                 Grouped{264, 264, 264, es::bfloat16});
  CAPTURE(layer.in, layer.out, layer.groups);
  Samples samples(130);
  const Cloud cloud = samples.cloud({110, 0, 41});
  const auto x = samples.sparse(cloud, {layer.in}, layer.dtype);
  const auto weight = layer.weight(samples);
  CHECK(agrees(es::subm_conv(x.tensor, weight.tensor),
               oracle::subm_conv(cloud.voxels, x.plain, weight.plain), nearly(layer.dtype)));
}

TEST_CASE("grouped and depthwise convolutions fuse on both sides", "[conv][portable]") {
  // Both have more taps than a GPU's tile lists at once.
  const Grouped layer = GENERATE(Grouped{48, 72, 6, es::float32, {3, 3, 4}},
                                 Grouped{19, 19, 19, es::float32, {5, 3, 3}});
  CAPTURE(layer.in, layer.out, layer.groups);
  Samples samples(131);
  const Cloud cloud = samples.cloud({140, 0, 33});
  const auto x = samples.sparse(cloud, {layer.in});
  const auto weight = layer.weight(samples), shift = samples.dense({3, layer.in});

  const auto y = es::layer_norm(es::subm_conv(x.tensor + shift.tensor, weight.tensor));
  const Array input = x.plain + cloud.spread(shift.plain);
  CHECK(agrees(y, oracle::layer_norm(oracle::subm_conv(cloud.voxels, input, weight.plain))));
  CHECK(warm_launches(y) == 1);
}

TEST_CASE("a NaN or an infinity stays in its group", "[conv]") {
  const Grouped layer =
      GENERATE(Grouped{64, 288, 2, es::float16}, Grouped{264, 264, 264, es::bfloat16},
               Grouped{4, 4, 2}, Grouped{6, 18, 6}, Grouped{96, 288, 12, es::float16});
  CAPTURE(layer.in, layer.out, layer.groups);
  Samples samples(132);
  const Cloud cloud = samples.cloud({50});
  Array spoiled = samples.array({50, layer.in});
  spoiled.values.front() = spoiled.values.back() = NAN;
  spoiled.values[20 * layer.in + layer.in / 2] = INFINITY;
  const auto feats = twin(spoiled, layer.dtype), weight = layer.weight(samples);
  CHECK(agrees(es::subm_conv(es::SparseTensor(feats.tensor, cloud.set), weight.tensor),
               oracle::subm_conv(cloud.voxels, feats.plain, weight.plain), nearly(layer.dtype)));
}

TEST_CASE("an infinity stays in its group in the backward pass too", "[conv]") {
  const Grouped layer = GENERATE(Grouped{4, 6, 2}, Grouped{32, 32, 4, es::float16});
  CAPTURE(layer.groups);
  Samples samples(134);
  const Cloud cloud = samples.cloud({50});
  Array feats = samples.array({50, layer.in}), seed = samples.array({50, layer.out});
  const es::Tensor weight = layer.weight(samples).tensor.requires_grad_();
  // The gradients of the inputs and of the weights of all groups but the first.
  const auto of_other_groups = [&] {
    const es::Tensor x = upload(feats, layer.dtype).requires_grad_();
    const auto found = es::grad(es::subm_conv(es::SparseTensor(x, cloud.set), weight).feats(),
                                {x, weight}, upload(seed, layer.dtype));
    return std::array{take(download(found[0]), 1, oracle::steps(layer.in / layer.groups, layer.in)),
                      download(found[1]).take(oracle::steps(layer.out / layer.groups, layer.out))};
  };
  const std::array clean = of_other_groups();
  feats.values.front() = seed.values.front() = INFINITY;
  const std::array spoiled = of_other_groups();
  CHECK(spoiled[0].values == clean[0].values);
  CHECK(spoiled[1].values == clean[1].values);
}

TEST_CASE("channels that make no groups are refused", "[conv]") {
  Samples samples(133);
  const es::SparseTensor x = samples.sparse(samples.cloud({5}), {6}).tensor;
  const auto weight = [&](const oracle::Sizes& shape) { return samples.dense(shape).tensor; };
  CHECK_REFUSED(es::subm_conv(x, weight({4, 3, 3, 3, 2})), "subm_conv", "3 groups", "4 output");
  CHECK_REFUSED(es::subm_conv(x, weight({4, 3, 3, 3, 12})), "subm_conv", "12 channels", "has 6");
  CHECK_REFUSED(es::subm_conv(x, weight({4, 3, 3, 3, 0})), "subm_conv", "0 channels", "has 6");
  CHECK_REFUSED(es::linear(x, weight({4, 3})), "linear", "3 channels", "has 6");
}

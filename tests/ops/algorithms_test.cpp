// The convolution algorithms, against the oracle and each other.
#include "support/algorithm.hpp"
#include "support/testing.hpp"

TEST_CASE("libraries' names select the equivalent algorithm", "[algorithms]") {
  const auto chosen_by = [](std::string_view name) {
    const Using setting(name);
    return to_string(es::config::conv_algorithm());
  };
  CHECK(chosen_by("spconv") == "implicit_gemm");
  CHECK(chosen_by("flex_gemm") == "implicit_gemm");
  CHECK(chosen_by("torchsparse") == "gather_scatter");
  CHECK(chosen_by("auto") == "automatic");
  CHECK_REFUSED(es::config::set_conv_algorithm("winograd"), "winograd", "torchsparse");
}

TEST_CASE("gather-multiply-scatter fuses both ends, and repeats its bits", "[algorithms]") {
  const es::DType dtype = GENERATE(es::float32, es::float16);
  Samples samples(140);
  const Cloud cloud = samples.cloud({300, 0, 1, 40});
  const auto x = samples.sparse(cloud, {16}, dtype);
  const auto weight = samples.weight({24, 3, 3, 3, 16}, dtype);
  const auto bias = samples.dense({24}, dtype);
  const Array want = oracle::layer_norm(
      oracle::subm_conv(cloud.voxels, map(oracle::relu, x.plain), weight.plain) + bias.plain);

  const Using setting("gather_scatter");
  const es::Lazy y = es::layer_norm(es::subm_conv(es::relu(x.tensor), weight.tensor, bias.tensor));
  CHECK(agrees(y, want, nearly(dtype)));
  CHECK(warm_launches(y) == 2);
  CHECK(work_of([&] { es::eval(es::subm_conv(es::relu(x.tensor), weight.tensor)); }).map_builds ==
        0);
  CHECK(same_bits(y.feats(), y.feats()));
}

TEST_CASE("the algorithms agree on strided, inverse and transposed convolutions", "[algorithms]") {
  Samples samples(141);
  const es::SparseTensor x = samples.sparse(samples.cloud({90, 0, 1, 0}), {8}).tensor;
  const es::Tensor weight = samples.weight({8, 3, 3, 3, 8}).tensor;
  const auto run = [&](std::string_view name) {
    const Using setting(name);
    const es::SparseTensor down = es::conv(x, weight, {}, 2, 1);
    return std::array<es::SparseTensor, 3>{down, es::inverse_conv(down, weight),
                                           es::conv_transpose(x, weight, {}, 2)};
  };
  const auto masked = run("implicit_gemm"), paired = run("gather_scatter");
  for (std::size_t i = 0; i < masked.size(); ++i) {
    CHECK(masked[i].rows() > 0);
    CHECK(agrees(paired[i], download(masked[i].feats())));
  }
}

TEST_CASE("a convolution before channel2spatial computes only the children that exist",
          "[algorithms]") {
  const es::DType dtype = GENERATE(es::float32, es::float16);
  Samples samples(142);
  const es::SparseTensor x =
      es::downsample(samples.sparse(samples.cloud({400, 0, 1, 30}), {8}, dtype).tensor);
  const auto weight = samples.weight({8 * 32, 3, 3, 3, 8}, dtype);
  const auto bias = samples.dense({8 * 32}, dtype);
  const es::Lazy conv = es::subm_conv(x, weight.tensor, bias.tensor);
  const es::Tensor mask = samples.dense({x.rows(), 8}).tensor > 0;

  // Evaluated first, the convolution is whole. Other tests hold both steps to the oracle.
  const es::SparseTensor whole = conv;
  const Precision rounded_twice = nearly(dtype, dtype == es::float16 ? 1e-3 : 1e-5);
  CHECK(agrees(es::channel2spatial(conv), download(es::channel2spatial(whole).feats()),
               rounded_twice));
  CHECK(agrees(es::channel2spatial(conv, 2, mask),
               download(es::channel2spatial(whole, 2, mask).feats()), rounded_twice));
  CHECK(warm_launches(es::channel2spatial(conv, 2, mask)) == 1);
}

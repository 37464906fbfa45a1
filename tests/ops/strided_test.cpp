// Convolutions and pooling that change the voxels.
#include <array>

#include "espalier/nn.hpp"
#include "support/testing.hpp"

namespace {

using oracle::Step;
using oracle::Window;

/// Kernels have 8 taps or 27, so that few of them are compiled.
const std::vector<Window> kWindows{
    {{2, 2, 2}, {2, 2, 2}},
    {{3, 3, 3}, {2, 2, 2}, {1, 1, 1}},
    {{3, 3, 3}, {1, 1, 1}},
    {{4, 1, 2}, {3, 2, 1}, {2, 0, 1}, {1, 1, 3}},
    {{3, 3, 3}, {2, 4, 3}, {0, 3, 1}, {2, 2, 1}},
};

Twin<es::Tensor> weight_for(Samples& samples, const Window& window, std::int64_t outputs = 6,
                            std::int64_t inputs = 6, es::DType dtype = es::float32) {
  const auto [x, y, z] = window.kernel;
  return samples.weight({outputs, x, y, z, inputs}, dtype);
}

LazySparse conv(const LazySparse& x, const es::Tensor& weight, const Window& window,
                const es::Tensor& bias = {}) {
  return es::conv(x, weight, bias, int3(window.stride), int3(window.padding),
                  int3(window.dilation));
}

LazySparse conv_transpose(const LazySparse& x, const es::Tensor& weight, const Window& window) {
  return es::conv_transpose(x, weight, {}, int3(window.stride), int3(window.padding),
                            int3(window.dilation), int3(window.output_padding));
}

void check_window(Samples& samples, const Scene& x, const Window& window) {
  CAPTURE(window.kernel, window.stride, window.padding, window.dilation);
  const auto weight = weight_for(samples, window);
  const Step step = strided(x.plain, window);
  const oracle::Sparse coarse = convolve_down(step, x.feats(), weight.plain);
  const oracle::Sparse mean = pool(step, x.feats(), Reduction::mean);
  const es::Int3 kernel = int3(window.kernel), stride = int3(window.stride);
  const es::Int3 padding = int3(window.padding), dilation = int3(window.dilation);

  const es::SparseTensor down = conv(x.tensor, weight.tensor, window);
  const es::SparseTensor pooled = es::avg_pool(x.tensor, kernel, stride, padding, dilation);
  CHECK(down.scale() == std::array{1.0 * stride.x, 1.0 * stride.y, 1.0 * stride.z});
  Together all;
  all.expect("conv", down, coarse);
  all.expect("avg_pool", pooled, mean);
  all.expect("max_pool", es::max_pool(x.tensor, kernel, stride, padding, dilation),
             pool(step, x.feats(), Reduction::max));
  all.expect("inverse_conv", es::inverse_conv(down, weight.tensor),
             convolve_up(step, coarse.feats, weight.plain));
  all.expect("conv_transpose", conv_transpose(x.tensor, weight.tensor, window),
             convolve_up(transposed(x.plain, window), x.feats(), weight.plain));
  CHECK(all.agree());
  CHECK(agrees(es::inverse_conv(pooled, weight.tensor),
               convolve_up(step, mean.feats, weight.plain).feats));
}

}  // namespace

TEST_CASE("each kernel, stride, padding and dilation", "[scales]") {
  const bool grid = GENERATE(false, true);
  CAPTURE(grid);
  Samples samples(270);
  const Scene x(samples, {30, 0, 9}, {.grid = grid});
  check_window(samples, x, GENERATE(from_range(kWindows)));
}

TEST_CASE("strided ops on empty items and tensors", "[scales]") {
  const oracle::Sizes lengths = batches().at(GENERATE(1, 2, 3));
  CAPTURE(lengths);
  Samples samples(271);
  check_window(samples, Scene(samples, lengths, {.grid = GENERATE(false, true)}), kWindows[0]);
}

TEST_CASE("a transposed conv whose outputs never meet gives them sorted", "[scales]") {
  // There are enough rows for a slice of one x to span two threads' parts.
  const bool grid = GENERATE(false, true);
  const Window window =
      GENERATE(Window{{2, 2, 2}, {2, 2, 2}}, Window{{4, 1, 2}, {4, 2, 5}, {}, {1, 1, 3}},
               Window{{1, 4, 2}, {3, 4, 2}, {1, 2, 1}});
  CAPTURE(grid, window.kernel);
  Samples samples(277);
  const Scene x(samples, {2100, 0, 1, 90}, {.box = {12, 20, 20}, .grid = grid});
  const auto weight = weight_for(samples, window);
  Together all;
  all.expect("conv_transpose", conv_transpose(x.tensor, weight.tensor, window),
             convolve_up(transposed(x.plain, window), x.feats(), weight.plain));
  CHECK(all.agree());
}

TEST_CASE("a flat grid is an image", "[scales]") {
  Samples samples(272);
  const Scene x(samples, {40, 12}, {.box = {11, 9, 1}, .grid = true});
  check_window(samples, x, {{4, 2, 1}, {2, 2, 1}, {1, 0, 0}});
}

TEST_CASE("a stride may step over every voxel", "[scales]") {
  Samples samples(273);
  const Scene x({{{0, 2, 0, 0}, {1, 0, -1, 0}}, samples.array({2, 6}), 2});
  check_window(samples, x, {{2, 2, 2}, {3, 3, 3}});
}

TEST_CASE("pooling strides by its kernel unless told otherwise", "[scales]") {
  Samples samples(274);
  const Scene x(samples, {30, 0, 9}, {.grid = true});
  const Step step = strided(x.plain, {{4, 2, 1}, {4, 2, 1}});
  Together all;
  all.expect("max_pool", es::max_pool(x.tensor, {4, 2, 1}), pool(step, x.feats(), Reduction::max));
  all.expect("avg_pool", es::avg_pool(x.tensor, {4, 2, 1}), pool(step, x.feats(), Reduction::mean));
  CHECK(all.agree());
}

TEST_CASE("strided convs fuse their prologue and epilogue", "[scales]") {
  const auto [dtype, narrow, wide] =
      GENERATE(table<es::DType, int, int>({{es::float32, 5, 19}, {es::float16, 16, 32}}));
  CAPTURE(dtype);
  Samples samples(275);
  const Scene x(samples, {70, 0, 33}, {.row = {narrow}, .dtype = dtype});
  const Window& window = kWindows[1];
  const Step step = strided(x.plain, window);
  const auto widen = weight_for(samples, window, wide, narrow, dtype);
  const auto restore = weight_for(samples, window, narrow, wide, dtype);
  const auto bias = samples.dense({wide}, dtype), last_bias = samples.dense({narrow}, dtype);
  // Tensor cores take the prologue's result rounded to a half.
  const Precision precision = nearly(dtype, dtype == es::float32 ? 1e-5 : 2e-3);

  const LazySparse down = es::relu(conv(x.tensor + 1, widen.tensor, window, bias.tensor));
  CHECK(agrees(
      down, map(oracle::relu, convolve_down(step, x.feats() + 1, widen.plain).feats + bias.plain),
      precision));
  CHECK(warm_launches(down) == 1);

  const es::SparseTensor coarse = down;
  const LazySparse up = x.tensor + es::inverse_conv(coarse - 1, restore.tensor, last_bias.tensor);
  const Array restored = convolve_up(step, download(coarse.feats()) - 1, restore.plain).feats;
  CHECK(agrees(up, x.feats() + restored + last_bias.plain, precision));
  CHECK(warm_launches(up) == 1);
}

TEST_CASE("strided convs take groups, and a transposed one a bias", "[scales]") {
  Samples samples(276);
  const Scene x(samples, {30, 0, 9});
  const Window& window = kWindows[0];
  const auto grouped = weight_for(samples, window, 4, 3),
             depthwise = weight_for(samples, window, 6, 1);
  const auto bias = samples.dense({6});
  const oracle::Sparse fine = convolve_up(transposed(x.plain, window), x.feats(), depthwise.plain);
  const LazySparse generated = es::conv_transpose(x.tensor, depthwise.tensor, bias.tensor, 2);
  CHECK(generated.scale() == std::array{0.5, 0.5, 0.5});

  Together all;
  all.expect("grouped", conv(x.tensor, grouped.tensor, window),
             convolve_down(strided(x.plain, window), x.feats(), grouped.plain));
  all.expect("depthwise", generated, fine.with(fine.feats + bias.plain));
  CHECK(all.agree());
}

TEST_CASE("output padding widens a transposed conv's grid", "[scales]") {
  Samples samples(277);
  const Scene x(samples, {90, 0, 9}, {.grid = GENERATE(false, true)});
  // One set has a map for each, and the last is padded further than any voxel reaches.
  for (const Window& window : {Window{{3, 3, 3}, {2, 2, 2}, {1, 1, 1}},
                               Window{{3, 3, 3}, {2, 2, 2}, {1, 1, 1}, {1, 1, 1}, {1, 0, 1}},
                               Window{{3, 3, 3}, {1, 4, 3}, {2, 1, 0}, {2, 1, 1}, {1, 3, 2}}}) {
    CAPTURE(window.output_padding);
    const auto weight = weight_for(samples, window);
    Together all;
    all.expect("conv_transpose", conv_transpose(x.tensor, weight.tensor, window),
               convolve_up(transposed(x.plain, window), x.feats(), weight.plain));
    CHECK(all.agree());
  }
  const es::Tensor weight = weight_for(samples, kWindows[1]).tensor;
  CHECK_REFUSED(es::conv_transpose(x.tensor, weight, {}, 2, 1, 1, 2), "output padding", "stride");
  CHECK_REFUSED(es::conv_transpose(x.tensor, weight, {}, 2, 1, 1, -1), "output padding", "-1");
}

TEST_CASE("with output padding a transposed layer gets back to an even grid", "[scales]") {
  Samples samples(278);
  const Scene x({{{0, 7, 7, 7}}, samples.array({1, 6}), 1, oracle::Triple{8, 8, 8}});
  es::nn::SparseConv3d down(6, 6, 3, {.stride = 2, .padding = 1});
  es::nn::SparseConvTranspose3d up(6, 6, 3, {.stride = 2, .padding = 1, .output_padding = 1});
  const LazySparse y = up.to(es::default_device())(down.to(es::default_device())(x.tensor));
  CHECK(y.coordinate_set().grid() == es::Int3(8));
  oracle::Voxels corner;
  for (int i = 0; i < 27; ++i) corner.push_back({0, 5 + i / 9, 5 + i / 3 % 3, 5 + i % 3});
  CHECK(agrees(y.coords(), oracle::coordinates(corner), exactly(es::int32)));
  CHECK_REFUSED(es::nn::SparseConv3d(6, 6, 3, {.stride = 2, .output_padding = 1}), "output_padding",
                "SparseConvTranspose3d");
}

TEST_CASE("many random windows agree with the oracle", "[.][soak]") {
  const int seed = GENERATE(range(0, 300));
  CAPTURE(seed);
  Samples samples(seed);
  const auto triple = [&](int low, int high) {
    oracle::Triple drawn;
    for (int& side : drawn) side = low + static_cast<int>(samples.below(high - low + 1));
    return drawn;
  };
  const Window window{triple(1, 3), triple(1, 4), triple(0, 2), triple(1, 2)};
  const Setting setting{.box = triple(5, 9), .corner = seed % 3 * -4, .grid = seed % 2 == 0};
  check_window(samples, Scene(samples, {samples.below(60), samples.below(5)}, setting), window);
}

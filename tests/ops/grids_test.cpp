// Convolution, pooling and resizing of dense images and volumes.
#include "oracle/grids.hpp"

#include <cmath>

#include "support/gradients.hpp"
#include "support/testing.hpp"

TEST_CASE("conv2d and its transpose, with gradients", "[grids][portable]") {
  const std::int64_t groups = GENERATE(1, 2, 8);
  const oracle::GridSteps steps{{2, 1}, {1, 2}, {1, 2}};
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.dense({2, 8, 7, 6}), bias = samples.dense({8});
    const auto w = samples.weight({8, 8 / groups, 3, 2});
    return {{es::conv2d(x.tensor, w.tensor, bias.tensor, {2, 1}, {1, 2}, {1, 2}, groups),
             grid_conv(x.plain, w.plain, steps, groups) + bias.plain.reshaped({8, 1, 1})},
            {es::conv_transpose2d(x.tensor, w.tensor, {}, {2, 1}, {1, 2}, {1, 0}, groups, {1, 2}),
             grid_conv_transpose(x.plain, w.plain, steps, {1, 0}, groups)}};
  };
  CAPTURE(groups);
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("conv3d is one kernel with no map, channels-last", "[grids][conv]") {
  Samples samples(2);
  const es::DType dtype = GENERATE(es::float32, es::float16);
  const auto x = samples.dense({2, 64, 3, 4, 7}, dtype);
  const auto w = samples.weight({128, 64, 3, 3, 3}, dtype);
  const es::Tensor last = x.tensor.permute({0, 2, 3, 4, 1});
  const auto y = es::relu(es::conv3d(last, w.tensor, {}, 1, 1, 1, 1, es::Channels::last));
  const Array want = grid_conv(x.plain, w.plain, {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}}, 1);
  const auto check = [&] {
    CHECK(agrees(y, permute(map(oracle::relu, want), {0, 2, 3, 4, 1}), nearly(dtype)));
  };
  CHECK(work_of(check).map_builds == 0);
  CHECK(warm_launches(y) == 1);
}

TEST_CASE("conv_transpose3d", "[grids]") {
  Samples samples(3);
  const auto x = samples.dense({1, 5, 3, 2, 4});
  const auto w = samples.weight({5, 3, 2, 2, 3});
  CHECK(agrees(
      es::conv_transpose3d(x.tensor, w.tensor, {}, 2),
      grid_conv_transpose(x.plain, w.plain, {{2, 2, 2}, {0, 0, 0}, {1, 1, 1}}, {0, 0, 0}, 1)));
}

TEST_CASE("dense pooling, with gradients", "[grids]") {
  const bool ceil_mode = GENERATE(false, true);
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.dense({2, 3, 8, 7}), volume = samples.dense({1, 2, 4, 5, 4});
    const auto pooled = [&](const oracle::Sizes& dilation, Reduction op, double filler) {
      return grid_pool(x.plain, {3, 2}, {{2, 3}, {1, 1}, dilation}, ceil_mode, op, filler);
    };
    return {{es::max_pool2d(x.tensor, {3, 2}, {2, 3}, 1, {1, 2}, ceil_mode),
             pooled({1, 2}, Reduction::max, NAN)},
            {es::avg_pool2d(x.tensor, {3, 2}, {2, 3}, 1, ceil_mode),
             pooled({1, 1}, Reduction::mean, 0)},
            {es::avg_pool2d(x.tensor, {3, 2}, {2, 3}, 1, ceil_mode, false),
             pooled({1, 1}, Reduction::mean, NAN)},
            {es::max_pool3d(volume.tensor, 2, {}, 0, 1, ceil_mode),
             grid_pool(volume.plain, {2, 2, 2}, {{2, 2, 2}, {0, 0, 0}, {1, 1, 1}}, ceil_mode,
                       Reduction::max, NAN)},
            {es::adaptive_avg_pool2d(x.tensor, {3, 4}),
             oracle::resize(x.plain, {3, 4}, es::Interpolation::area)}};
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("interpolate, with gradients", "[grids]") {
  using enum es::Interpolation;
  const es::Interpolation mode = GENERATE(nearest, nearest_exact, linear, cubic, area);
  const bool align = mode == linear || mode == cubic;
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.dense({2, 3, 5, 7});
    return {{es::interpolate(x.tensor, {.size = {8, 4}, .mode = mode, .align_corners = align}),
             oracle::resize(x.plain, {8, 4}, mode, align)},
            {es::interpolate(x.tensor, {.scale_factor = {2}, .mode = mode}),
             oracle::resize(x.plain, {10, 14}, mode)}};
  };
  CAPTURE(int(mode));
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("a resize that stretches one axis and shrinks another stays small", "[grids]") {
  // Stretching first would need 2^40 elements.
  constexpr std::int64_t kLong = 1 << 20;
  const es::Tensor line = es::cast(es::arange(kLong), es::float32);
  for (const bool lies : {true, false}) {
    const std::int64_t height = lies ? 1 : kLong, width = kLong / height;
    const es::Tensor turned =
        es::interpolate((line + 3).reshape({1, 1, height, width}), {.size = {width, height}});
    CHECK(agrees(turned, Array::zeros({1, 1, width, height}) + 3));
  }
}

TEST_CASE("pad and pixel_shuffle, with gradients", "[grids]") {
  using enum es::PadMode;
  const auto program = [&](Samples& samples) {
    const auto x = samples.dense({2, 8, 3, 5});
    const Array shuffled =
        permute(x.plain.reshaped({2, 2, 2, 2, 3, 5}), {0, 1, 4, 2, 5, 3}).reshaped({2, 2, 6, 10});
    std::vector<Outcome> all{{es::pixel_shuffle(x.tensor, 2), shuffled},
                             {es::pixel_unshuffle(es::pixel_shuffle(x.tensor, 2), 2), x.plain},
                             {es::pad(x.tensor, {-1, 2}, constant, 7),
                              oracle::pad_axis(x.plain - 7., 3, -1, 2, constant) + 7.}};
    all.emplace_back(es::pad(x.tensor, {2, -1}, circular), take(x.plain, 3, {2, 3, 0, 1, 2, 3}));
    for (const es::PadMode mode : {reflect, replicate, circular}) {
      all.emplace_back(es::pad(x.tensor, {3, 1, 0, 2}, mode),
                       oracle::pad_axis(oracle::pad_axis(x.plain, 3, 3, 1, mode), 2, 0, 2, mode));
    }
    return all;
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("dense ops refuse shapes that do not fit", "[grids]") {
  const es::Tensor x = upload(Array::zeros({1, 4, 3, 3})), w = upload(Array::zeros({2, 4, 5, 5}));
  CHECK_REFUSED(es::conv2d(x, w), "conv2d", "5");
  CHECK_REFUSED(es::conv2d(x, w, {}, 1, 2, 1, 2), "conv2d", "groups");
  CHECK_REFUSED(es::conv3d(x, w), "conv3d");
  CHECK_REFUSED(es::max_pool2d(x, 2, 0), "max_pool2d", "stride");
  CHECK_REFUSED(es::interpolate(x, {}), "interpolate", "size");
  CHECK_REFUSED(es::pad(x, {3, 0}, es::PadMode::reflect), "pad", "3");
  CHECK_REFUSED(es::pixel_shuffle(x, 3), "pixel_shuffle", "3");
}

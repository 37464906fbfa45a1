#include <algorithm>
#include <numeric>

#include "support/testing.hpp"

namespace {

using enum es::WeightLayout;
using oracle::Sizes;
using oracle::Triple;
using Options = es::ImportWeightOptions;

constexpr std::int64_t kIn = 2, kOut = 3;

/// An imported weight, as the oracle takes it.
Array imported(const Array& stored, es::WeightLayout layout, const Options& options = {}) {
  return download(es::import_weight(upload(stored), layout, options));
}

/// Each element is its own index.
Array numbered(const Sizes& shape) {
  Array array = Array::zeros(shape);
  std::iota(array.values.begin(), array.values.end(), 0.0);
  return array;
}

/// Axis i of the result is axis `order[i]` of `x`.
Array permuted(const Array& x, const std::vector<int>& order) {
  Sizes shape;
  for (const int axis : order) shape.push_back(x.shape[axis]);
  Array result = Array::zeros(shape);
  for (std::int64_t at = 0; at < std::ssize(x.values); ++at) {
    std::int64_t place = 0;
    for (const int axis : order) {
      const std::int64_t stride = oracle::product({x.shape.begin() + axis + 1, x.shape.end()});
      place = place * x.shape[axis] + at / stride % x.shape[axis];
    }
    result.values[place] = x.values[at];
  }
  return result;
}

bool same(const Array& a, const Array& b) { return a.shape == b.shape && a.values == b.values; }

/// The offsets from `low` to `high`, with x or z turning fastest.
std::vector<Triple> offsets(Triple low, Triple high, char fastest) {
  std::vector<Triple> all;
  for (int x = low[0]; x <= high[0]; ++x) {
    for (int y = low[1]; y <= high[1]; ++y) {
      for (int z = low[2]; z <= high[2]; ++z) all.push_back({x, y, z});
    }
  }
  if (fastest == 'x') std::ranges::sort(all, {}, [](Triple t) { return Triple{t[2], t[1], t[0]}; });
  return all;
}

/// Tap t of `weight`, [taps, Ci, Co], reads the voxel at `taps[t]`.
Array listed_conv(const oracle::Voxels& voxels, const Array& x, const Array& weight,
                  const std::vector<Triple>& taps) {
  Array y = Array::zeros({std::ssize(voxels), kOut});
  for (std::int64_t row = 0; row < std::ssize(voxels); ++row) {
    for (std::int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      oracle::Voxel wanted = voxels[row];
      for (int axis = 0; axis < 3; ++axis) wanted[axis + 1] += taps[tap][axis];
      const std::int64_t source = std::ranges::find(voxels, wanted) - voxels.begin();
      for (std::int64_t pair = 0; source < std::ssize(voxels) && pair < kIn * kOut; ++pair) {
        y.values[row * kOut + pair % kOut] +=
            x.values[source * kIn + pair / kOut] * weight.values[tap * kIn * kOut + pair];
      }
    }
  }
  return y;
}

}  // namespace

TEST_CASE("a weight with its kernel's axes is permuted", "[weights]") {
  struct Stored {
    es::WeightLayout layout;
    std::vector<int> order, reversed, flat;
  };
  const Stored stored =
      GENERATE(Stored{spconv1, {4, 0, 1, 2, 3}, {4, 2, 1, 0, 3}, {3, 1, 0, 2}},
               Stored{spconv2, {0, 1, 2, 3, 4}, {0, 3, 2, 1, 4}, {0, 2, 1, 3}},
               Stored{spconv2_native, {3, 0, 1, 2, 4}, {3, 2, 1, 0, 4}, {2, 1, 0, 3}},
               Stored{torch_conv, {0, 2, 3, 4, 1}, {0, 4, 3, 2, 1}, {0, 3, 2, 1}},
               Stored{torch_conv_transpose, {1, 2, 3, 4, 0}, {1, 4, 3, 2, 0}, {1, 3, 2, 0}});
  CAPTURE(stored.layout);
  const Options zyx{.axes = es::AxisOrder::zyx};
  const Array volume = numbered({2, 3, 4, 5, 6}), plane = numbered({2, 3, 4, 5});
  CHECK(same(imported(volume, stored.layout), permuted(volume, stored.order)));
  CHECK(same(imported(volume, stored.layout, zyx), permuted(volume, stored.reversed)));

  Array flat = permuted(plane, stored.flat);
  flat.shape.insert(flat.shape.begin() + 3, 1);
  CHECK(same(imported(plane, stored.layout, zyx), flat));
}

TEST_CASE("a list of taps reads the voxels that its library reads", "[weights]") {
  struct Listed {
    es::WeightLayout layout;
    Triple low, high;
    char fastest;
  };
  const auto [layout, low, high, fastest] =
      GENERATE(Listed{torchsparse1, {-2, -1, 0}, {2, 1, 0}, 'x'},
               Listed{torchsparse1, {-1, -1, 0}, {2, 1, 1}, 'z'},
               Listed{torchsparse2, {-1, -1, -1}, {1, 1, 1}, 'x'},
               Listed{torchsparse2, {0, 0, 0}, {3, 2, 1}, 'z'},
               Listed{minkowski, {-2, -1, 0}, {2, 1, 0}, 'x'},
               Listed{minkowski, {0, -1, 0}, {3, 1, 1}, 'x'});
  CAPTURE(layout, low, high);
  const std::vector<Triple> taps = offsets(low, high, fastest);
  const oracle::Voxels voxels = Samples(70).voxels({60}, 5);
  const Array x = numbered({60, kIn}), weight = numbered({std::ssize(taps), kIn, kOut});
  const es::Dims kernel{high[0] - low[0] + 1, high[1] - low[1] + 1, high[2] - low[2] + 1};
  const Array ours = imported(weight, layout, {.kernel = kernel, .stride = 1});
  CHECK(same(oracle::subm_conv(voxels, x, ours), listed_conv(voxels, x, weight, taps)));
}

TEST_CASE("a strided list of taps keeps its size", "[weights]") {
  const Array weight = numbered({8, kIn, kOut}), cube = weight.reshaped({2, 2, 2, kIn, kOut});
  CHECK(same(imported(weight, torchsparse2, {.stride = 2}), permuted(cube, {4, 0, 1, 2, 3})));
  CHECK(same(imported(weight, minkowski, {.stride = 2}), permuted(cube, {4, 2, 1, 0, 3})));
  CHECK(
      same(imported(weight, minkowski, {.axes = es::AxisOrder::zyx, .kernel = {4, 2}, .stride = 2}),
           permuted(weight.reshaped({2, 4, 1, kIn, kOut}), {4, 0, 1, 2, 3})));
}

TEST_CASE("a weight of one tap", "[weights]") {
  const Array matrix = numbered({kIn, kOut});
  const Array ours = permuted(matrix, {1, 0}).reshaped({kOut, 1, 1, 1, kIn});
  CHECK(same(imported(matrix, minkowski), ours));
  CHECK(same(imported(matrix, torchsparse2), ours));
  CHECK(same(imported(matrix.reshaped({1, 1, 1, kIn, kOut}), spconv1), ours));
  CHECK(same(imported(matrix.reshaped({1, 1, 1, kOut, kIn}), spconv2_native, {.stride = 1}), ours));
  CHECK(same(imported(matrix.reshaped(ours.shape), spconv2, {.stride = 1}), ours));
  CHECK(same(imported(ours, spconv2, {.stride = 2}), ours));
}

TEST_CASE("a grouped transposed weight lists all outputs", "[weights]") {
  const Array weight = numbered({4, 3, 2, 1, 5});
  CHECK(same(imported(weight, torch_conv_transpose, {.groups = 2}),
             permuted(weight.reshaped({2, 2, 3, 10}), {0, 2, 3, 1}).reshaped({6, 2, 1, 5, 2})));
}

TEST_CASE("an imported weight keeps its dtype and its device", "[weights]") {
  const es::DType dtype = GENERATE(es::float16, es::uint8, es::int64);
  const Array stored = numbered({2, 3, 1, 2, 4});
  const es::Tensor weight = es::import_weight(upload(stored, dtype), torch_conv);
  CHECK(weight.device() == es::default_device());
  CHECK(agrees(weight, permuted(stored, {0, 2, 3, 4, 1}), exactly(dtype)));
}

TEST_CASE("a weight that cannot be imported is refused", "[weights]") {
  const auto import = [](const Sizes& shape, es::WeightLayout layout, const Options& options = {}) {
    return imported(Array::zeros(shape), layout, options);
  };
  CHECK_REFUSED(es::import_weight({}, spconv2), "import_weight", "undefined");
  CHECK_REFUSED(import({0, 3, 3, 3, 4}, spconv2), "empty", "[0, 3, 3, 3, 4]");
  CHECK_REFUSED(import({27, 4, 8}, spconv2), "spconv 2 stores", "[27, 4, 8]");
  CHECK_REFUSED(import({3, 3, 3, 4, 8}, minkowski), "MinkowskiEngine", "[3, 3, 3, 4, 8]");
  CHECK_REFUSED(import({3, 3, 3, 4, 8}, spconv2, {.kernel = 3}), "not have the kernel [3, 3, 3]");
  CHECK_REFUSED(import({8, 1, 1, 1, 4}, spconv2), "`stride`", "[Ci, Co]");
  CHECK_REFUSED(import({8, 4, 8}, minkowski), "`stride`", "even kernel");
  CHECK_REFUSED(import({8, 4, 8}, minkowski, {.stride = 0}), "stride", "positive");
  CHECK_REFUSED(import({9, 4, 8}, torchsparse2), "`kernel`", "9 taps");
  CHECK_REFUSED(import({9, 4, 8}, torchsparse2, {.kernel = 3}), "27 taps", "has 9");
  CHECK_REFUSED(import({9, 4, 8}, torchsparse2, {.kernel = {-3, -3}}), "[-3, -3]", "positive");
  CHECK_REFUSED(import({4, 8, 3, 3}, torch_conv_transpose, {.groups = 3}), "4 input", "3 groups");
  CHECK_REFUSED(import({4, 8, 3, 3}, torch_conv, {.groups = 3}), "4 output", "3 groups");
  CHECK_REFUSED(import({4, 8, 3, 3}, torch_conv, {.groups = 0}), "groups", "positive");
}

// Bad input is refused where the expression is built, naming the op, the rule and the values.
#include <cmath>
#include <utility>

#include "support/testing.hpp"

namespace {

es::Tensor zeros(const oracle::Sizes& shape, es::DType dtype = es::float32) {
  return upload(Array::zeros(shape), dtype);
}

es::SparseTensor on(const oracle::Voxels& voxels, const es::Declared& declared = {}) {
  return {zeros({std::ssize(voxels), 6}), upload(voxels), declared};
}

/// Seven rows of six channels, in three items.
struct Input {
  Cloud cloud = Samples(110).cloud({4, 0, 3});
  es::SparseTensor x{zeros({7, 6}), cloud.set};
};

}  // namespace

TEST_CASE("bad shapes, values and devices", "[refusals]") {
  CHECK_REFUSED((es::Shape{2, -3}), "negative", "-3");
  CHECK_REFUSED((es::Shape{1, 1, 1, 1, 1, 1, 1, 1, 1}), "8", "9");
  CHECK_REFUSED((es::Shape{1ll << 40, 1ll << 40}), "1099511627776");
  CHECK_REFUSED((es::Shape{2, 3}[2]), "axis", "2");
  CHECK_REFUSED((es::Shape{2, 3}[-3]), "axis", "-3");
  CHECK_REFUSED(es::Tensor(std::vector<float>(5), {2, 3}), "5", "[2, 3]");
  CHECK_REFUSED(es::Device("tpu"), "tpu", "cpu", "cuda");
  CHECK_REFUSED(es::Device("cuda:one"), "cuda:one");
  CHECK_REFUSED(es::Device("cuda:1x"), "cuda:1x");
  CHECK_REFUSED(es::Device::cuda(-1), "-1");
}

TEST_CASE("an undefined tensor", "[refusals]") {
  CHECK_FALSE(es::Tensor().defined());
  CHECK_REFUSED(es::Tensor().shape(), "shape: ", "undefined");
  CHECK_REFUSED(es::SparseTensor().rows(), "rows: ", "undefined");
  CHECK_REFUSED(es::SparseTensor() + 1, "add: ", "undefined");
  CHECK_REFUSED(es::eval(es::Lazy<es::Tensor>()), "eval: ", "undefined");
  CHECK_REFUSED(es::linear(zeros({2, 2}), es::Tensor()), "linear: ", "undefined");
  CHECK_REFUSED(es::downsample(es::SparseTensor()), "downsample: ", "undefined");
  CHECK_REFUSED(es::cat(std::vector<es::Tensor>(2)), "cat: ", "undefined");
  CHECK_REFUSED(es::SparseTensor(zeros({1, 6}), es::Tensor()), "coords: ", "undefined");
}

TEST_CASE_METHOD(Input, "habits from other libraries are pointed the right way", "[refusals]") {
  CHECK_REFUSED(es::subm_conv(x, zeros({8, 6, 5, 5, 5})), "subm_conv", "import_weight");
  CHECK_REFUSED(es::subm_conv(x, zeros({3, 3, 3, 6, 8})), "subm_conv", "import_weight");
  CHECK_REFUSED(x.sum(4), "sum", "axis 4", "[7, 6]", "0 is the items");
}

TEST_CASE("bad coordinates", "[refusals]") {
  constexpr int kLimit = es::CoordinateSet::kLimit;
  CHECK_REFUSED(es::SparseTensor(zeros({2, 6}), zeros({2, 3}, es::int32)), "[2, 3]", "4");
  CHECK_REFUSED(es::SparseTensor(zeros({1, 6}), zeros({4}, es::int32)), "[4]");
  CHECK_REFUSED(es::SparseTensor(zeros({1, 6}), zeros({1, 4})), "int32", "float32");
  CHECK_REFUSED(es::SparseTensor(zeros({13, 6}), zeros({1, 4}, es::int32)), "row", "13");
  CHECK_REFUSED(es::SparseTensor(zeros({}), zeros({1, 4}, es::int32)), "row", "[]");

  // Truncated to 32 bits, both would be valid.
  constexpr std::int64_t kZero = 0, kWraps = (std::int64_t{1} << 32) + 5;
  CHECK_REFUSED(es::CoordinateSet(es::Tensor({kZero, kZero, kWraps, kZero}, {1, 4})), "row 0",
                "coordinate 4294967301", "524288");
  CHECK_REFUSED(es::coalesce(zeros({1, 6}), es::Tensor({kWraps, kZero, kZero, kZero}, {1, 4})),
                "coalesce", "item 4294967301");

  CHECK_REFUSED(on({{0, 71, 82, 93}, {0, 1, 1, 1}, {0, 71, 82, 93}}), "duplicate", "coalesce",
                "71, 82, 93");
  CHECK_REFUSED(on({{0, 0, 0, 0}, {1, 0, 0, 0}, {0, 1, 0, 0}}), "item", "coalesce", "row 2");
  CHECK_REFUSED(on({{1, 0, 0, 0}, {0, 0, 0, 0}}), "item", "coalesce");
  CHECK_REFUSED(on({{-7, 0, 0, 0}}), "item", "-7");
  CHECK_REFUSED(on({{INT32_MAX, 0, 0, 0}}), "item", "2147483647");
  CHECK_REFUSED(on({{0, kLimit + 1, 0, 0}}), "524289", "524288");
  CHECK_REFUSED(on({{0, 0, 0, -kLimit - 1}}), "-524289", "524288");
  CHECK_REFUSED(on({{0, 0, INT32_MIN, 0}, {0, 0, INT32_MAX, 0}}), "214748364", "524288");
}

TEST_CASE("a duplicate is found among many rows", "[refusals]") {
  oracle::Voxels voxels = Samples(111).voxels({5000}, 30);
  voxels.back() = voxels[17];
  CHECK_REFUSED(on(voxels), "duplicate");
}

TEST_CASE("declarations that the coordinates belie", "[refusals]") {
  using Layout = std::vector<es::RowRange>;
  const oracle::Voxels voxels{{0, 1, 2, 3}, {0, 1, 2, 16}, {12, 0, 0, 0}};
  CHECK_REFUSED(on(voxels, {.grid = 16}), "grid", "16");
  CHECK_REFUSED(on({{0, 1, -5, 3}}, {.grid = 16}), "grid", "-5");
  CHECK_REFUSED(on({}, {.grid = -4}), "grid", "-4");
  CHECK_REFUSED(on(voxels, {.items = 12}), "item", "12");
  CHECK_REFUSED(on({}, {.items = -1}), "item", "-1");

  const oracle::Voxels pair{{0, 0, 0, 0}, {1, 0, 0, 0}};
  CHECK_REFUSED(on(pair, {.layout = Layout{{0, 2}, {2, 2}}}), "layout");
  CHECK_REFUSED(on(pair, {.layout = Layout{{0, 1}, {0, 2}}}), "layout");
  CHECK_REFUSED(on(pair, {.layout = Layout{{0, 1}, {1, 3}}}), "layout");
  CHECK_REFUSED(on(pair, {.items = 3, .layout = Layout{{0, 1}, {1, 2}}}), "layout", "3");
}

TEST_CASE("bad lengths", "[refusals]") {
  CHECK_REFUSED(es::VarLenTensor(zeros({7, 6}), {4, 5}), "row", "7", "9");
  CHECK_REFUSED(es::VarLenTensor(zeros({7, 6}), {8, -1}), "length", "-1");
  CHECK_REFUSED(es::VarLenTensor(zeros({7, 6}), {4, 3}) + es::VarLenTensor(zeros({7, 6}), {3, 4}),
                "add", "length");
}

TEST_CASE_METHOD(Input, "operands that do not line up", "[refusals]") {
  CHECK_REFUSED(zeros({2, 3}) * zeros({4}), "mul", "shape", "[2, 3]", "[4]");
  CHECK_REFUSED(x + zeros({5}), "add", "shape", "[5]", "6");
  CHECK_REFUSED(x + zeros({2, 6}), "add", "[2, 6]", "3");
  CHECK_REFUSED(x + zeros({1, 3, 6}), "add", "[1, 3, 6]");
  CHECK_REFUSED(x + zeros({7, 6}), "add", "[7, 6]", "per_row");
  CHECK_REFUSED(x - es::per_row(zeros({3, 6})), "sub", "per_row", "7", "3");
  CHECK_REFUSED(x - es::per_batch(zeros({7, 6})), "sub", "per_batch", "7", "3");
  CHECK_REFUSED(x - es::per_row(zeros({7, 5})), "sub", "5", "6");
  CHECK_REFUSED(es::per_row(zeros({})), "per_row", "[]");
  CHECK_REFUSED(x / es::SparseTensor(zeros({7, 5}), cloud.set), "div", "shape", "5", "6");
}

TEST_CASE_METHOD(Input, "operands on other voxels", "[refusals]") {
  oracle::Voxels moved = cloud.voxels, reordered = cloud.voxels;
  moved.back()[3] += 100;
  std::swap(reordered[0], reordered[1]);
  CHECK_REFUSED(x + on(moved), "add", "coordinates");
  CHECK_REFUSED(x + on(reordered), "add", "coordinates");
  CHECK_REFUSED(x * on({{2, 0, 0, 0}}), "mul", "coordinates", "4 rows");
  CHECK_REFUSED(es::where(x > 0, x, on(moved)), "where", "coordinates");
}

TEST_CASE_METHOD(Input, "logic on numbers", "[refusals]") {
  CHECK_REFUSED(es::where(x, x, 0), "where", "bool", "float32");
  CHECK_REFUSED(x && (x > 0), "logical_and", "bool", "float32");
  CHECK_REFUSED(!x.to(es::int32), "logical_not", "bool", "int32");
}

TEST_CASE_METHOD(Input, "bad norms", "[refusals]") {
  CHECK_REFUSED(es::layer_norm(x, zeros({5}), {}), "layer_norm", "gain", "[5]", "6");
  CHECK_REFUSED(es::layer_norm(x, {}, zeros({3, 6})), "layer_norm", "bias", "[3, 6]");
  CHECK_REFUSED(es::layer_norm(x, -0.5f), "layer_norm", "eps", "-0.5");
  CHECK_REFUSED(es::layer_norm(x, NAN), "layer_norm", "eps", "nan");
  CHECK_REFUSED(es::layer_norm(zeros({})), "layer_norm", "[]");
  CHECK_REFUSED(es::layer_norm(es::SparseTensor(zeros({7}), cloud.set)), "layer_norm", "[7]");
}

TEST_CASE_METHOD(Input, "bad linears", "[refusals]") {
  CHECK_REFUSED(es::linear(x, zeros({4, 5})), "linear", "channel", "5", "6");
  CHECK_REFUSED(es::linear(x, zeros({6})), "linear", "weight", "[6]");
  CHECK_REFUSED(es::linear(x, zeros({4, 6}), zeros({6})), "linear", "bias", "[6]", "4");
  CHECK_REFUSED(es::linear(zeros({}), zeros({4, 1})), "linear", "[]");
}

TEST_CASE_METHOD(Input, "bad convolutions", "[refusals]") {
  const es::Tensor weight = zeros({4, 3, 3, 3, 6});
  CHECK_REFUSED(es::subm_conv(x, zeros({4, 3, 3, 3, 5})), "subm_conv", "channel", "5", "6");
  CHECK_REFUSED(es::subm_conv(x, zeros({4, 27, 6})), "subm_conv", "weight", "[4, 27, 6]");
  CHECK_REFUSED(es::subm_conv(x, zeros({4, 3, 0, 3, 6})), "subm_conv", "kernel", "3, 0, 3");
  CHECK_REFUSED(es::subm_conv(x, weight, zeros({6})), "subm_conv", "bias", "[6]", "4");
  CHECK_REFUSED(es::subm_conv(x, weight, {}, {1, 0, 1}), "subm_conv", "dilation", "1, 0, 1");
  CHECK_REFUSED(es::subm_conv(es::SparseTensor(zeros({7, 2, 6}), cloud.set), weight), "subm_conv",
                "[7, 2, 6]");
  CHECK_REFUSED(es::subm_conv(x, weight, {}, INT32_MAX), "subm_conv", "dilation", "2147483647");
  CHECK_REFUSED(cloud.set.neighbor_map(0), "kernel", "0");
  CHECK_REFUSED(cloud.set.neighbor_map(3, -2), "dilation", "-2");
}

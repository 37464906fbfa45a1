// Sums, means and variances stay accurate at any length and offset.
#include <cmath>

#include "espalier/nn.hpp"
#include "support/testing.hpp"

namespace {

using oracle::statistic;

/// A float32 step is 6e-8 to 1.2e-7 of a number.
constexpr Precision kFewSteps{.relative = 1e-6};
constexpr Precision kTwoSteps{.relative = 1.2e-7};

es::Device device() { return es::default_device(); }

/// The stand-in driver takes a second for each million elements.
std::int64_t long_count() { return device().is_cuda() ? 150'001 : 2'000'001; }

Array repeated(const oracle::Sizes& shape, double value) {
  return Samples(0).array(shape, value, value);
}

}  // namespace

// Equal terms are the worst case for a plain loop, since all of its roundings go the same way.
TEST_CASE("long sums of equal terms", "[reduce][precision]") {
  const std::int64_t width = GENERATE(1, 3, 8);
  const std::int64_t n = long_count();
  const double term = 0.1f;
  CAPTURE(width);
  const es::Tensor x = es::full({n, width}, term, device());
  const es::Tensor group = es::zeros({n}, {es::int32, device()});
  const Array total = repeated({1, width}, term * double(n)), mean = repeated({1, width}, term);
  CHECK(agrees(es::sum(x, 0, true), total, kFewSteps));
  CHECK(agrees(es::sum(x), repeated({}, term * double(n * width)), kFewSteps));
  CHECK(agrees(es::sum(es::transpose(x, 0, 1), 1), total.reshaped({width}), kFewSteps));
  CHECK(agrees(es::scatter_reduce(x, group, 1, Reduction::mean), mean, kFewSteps));
  CHECK(agrees(es::coalesce(x, es::zeros({n, 4}, {es::int32, device()})), total, kFewSteps));
  CHECK(agrees(es::global_pool(es::VarLenTensor(x, std::vector{n}), Reduction::mean), mean,
               kFewSteps));
}

TEST_CASE("sums and means of a wide row", "[reduce][precision][portable]") {
  const double term = 0.1f;
  const es::Tensor x = es::full({2, 65'000}, term, device());
  CHECK(agrees(es::mean(x, 1), repeated({2}, term), kFewSteps));
  CHECK(agrees(es::softmax(x, 1), repeated({2, 65'000}, 1 / 65e3), kFewSteps));
}

TEST_CASE("a long sum keeps its infinities and NaNs", "[reduce][precision]") {
  Array values = repeated({3000, 4}, 1);
  values.values[4 * 5] = values.values[4 * 5 + 1] = INFINITY;
  values.values[4 * 2000 + 1] = -INFINITY;
  values.values[4 * 100 + 2] = NAN;
  const auto x = twin(values);
  const Array want = reduce(x.plain, {0}, statistic(Reduction::sum)).reshaped({1, 4});
  CHECK(agrees(
      es::scatter_reduce(x.tensor, es::zeros({3000}, {es::int32, device()}), 1, Reduction::sum),
      want));
  CHECK(agrees(es::sum(x.tensor, 0, true), want));
}

TEST_CASE("a voxel's mean is within two steps", "[reduce][precision]") {
  const std::int64_t count = GENERATE(3, 29, 400, 20'000);
  const float position = GENERATE(150000.375f, 0.7f, -3333.3f);
  CAPTURE(count, position);
  CHECK(agrees(es::voxelize(es::full({count, 3}, position, device())).voxels,
               repeated({1, 3}, position), kTwoSteps));
}

TEST_CASE("a variance does not depend on the offset", "[reduce][precision]") {
  const double offset = GENERATE(1e5, -3e6);
  Samples samples(7);
  const auto x = twin(samples.array({long_count() / 8, 8}, offset - 2, offset + 2));
  constexpr Precision kNear{.relative = 3e-6};
  CHECK(agrees(es::var(x.tensor, 0), reduce(x.plain, {0}, oracle::variance(0)), kNear));
  CHECK(agrees(es::var(x.tensor, {0, 1}), reduce(x.plain, {0, 1}, oracle::variance(0)), kNear));
  const auto rows = twin(samples.array({50, 384}, offset - 2, offset + 2));
  CHECK(agrees(es::var(rows.tensor, 1), reduce(rows.plain, {1}, oracle::variance(0)), kNear));
}

TEST_CASE("equal elements have no variance, and normalise to 0", "[norm][precision][portable]") {
  const std::int64_t width = GENERATE(7, 384, 1000, 20'001);
  CAPTURE(width);
  const Array levels = Array::vector({1000.1, 0.7, -123456.7, 3.3e7, 1e-3}).reshaped({5, 1});
  const es::Tensor x = upload(levels * repeated({5, width}, 1));
  constexpr Precision kExact{};
  CHECK(agrees(es::layer_norm(x), repeated({5, width}, 0), kExact));
  CHECK(agrees(es::var(x, 1), repeated({5}, 0), kExact));
}

TEST_CASE("masked variances and batch norms do not depend on the offset", "[norm][precision]") {
  Array values = repeated({1000}, 1e7);
  for (int i = 1; i < 1000; i += 2) values.values[i] += 1;
  const es::Tensor x = upload(values);
  CHECK(agrees(es::var(es::masked(x, x > 0)).values(), repeated({}, 0.25)));
  es::nn::BatchNorm norm(3);
  norm.to(device());
  CHECK(agrees(norm(es::full({384, 3}, 100000.1f, device())), repeated({384, 3}, 0), {}));
}

TEST_CASE("an outlier in a row's first place costs its norm no precision", "[norm][precision]") {
  Array values = repeated({1, 4096}, 0);
  for (int i = 0; i < 4096; ++i) values.values[i] = i == 0 ? 1e4 : i % 7 * 0.3;
  const auto x = twin(values);
  const double mean = reduce(x.plain, {1}, statistic(Reduction::mean)).values[0];
  const double variance = reduce(x.plain, {1}, oracle::variance(0)).values[0];
  CHECK(agrees(es::layer_norm(x.tensor), (x.plain - mean) / std::sqrt(variance + 1e-5),
               {.relative = 1e-5}));
}

// PyTorch is off by 9e-4 in both.
TEST_CASE("the CPU's attention and products keep a million terms", "[precision][host]") {
  constexpr std::int64_t kTerms = 1'000'000;
  constexpr Precision kBlocked{.relative = 3e-4};
  const es::Tensor terms = es::full({1, kTerms, 1, 4}, 0.1f);
  CHECK(agrees(es::attention(es::zeros({1, 1, 1, 4}), terms, terms), repeated({1, 1, 1, 4}, 0.1),
               kBlocked));
  CHECK(agrees(es::matmul(es::full({kTerms}, 0.1f), es::ones({kTerms})), repeated({}, 1e5),
               kBlocked));
}

TEST_CASE("reductions over rows of any width and order", "[reduce]") {
  // These split a row into windows of each size, or cannot split it.
  const std::int64_t width = GENERATE(1, 160, 320, 512, 524);
  const es::DType dtype = width == 320 ? es::float16 : es::float32;
  CAPTURE(width);
  Samples samples(8);
  const auto x = samples.dense({width == 1 ? 70'003 : 333, 3, width}, dtype);
  Together all;
  for (const Reduction op : {Reduction::sum, Reduction::max}) {
    all.expect("axis 0", x.tensor.reduce(op, 0), reduce(x.plain, {0}, statistic(op)),
               nearly(dtype));
    all.expect("axes 0 and 1", x.tensor.reduce(op, {0, 1}), reduce(x.plain, {0, 1}, statistic(op)),
               nearly(dtype));
  }
  CHECK(all.agree());
}

TEST_CASE("reductions over axes that lie apart, and beside a long one", "[reduce]") {
  Samples samples(10);
  const auto apart = samples.dense({3, 2, 600, 8});
  const auto beside = samples.dense({3, GENERATE(65'544, 65'792)});
  Together all;
  for (const Reduction op : {Reduction::mean, Reduction::max}) {
    all.expect("apart", apart.tensor.reduce(op, {0, 2}),
               reduce(apart.plain, {0, 2}, statistic(op)));
    all.expect("with the row", apart.tensor.reduce(op, {0, 2, 3}),
               reduce(apart.plain, {0, 2, 3}, statistic(op)));
    all.expect("beside", beside.tensor.reduce(op, 0), reduce(beside.plain, {0}, statistic(op)));
  }
  CHECK(all.agree());
}

TEST_CASE("equal extremes share their gradient across all the stages of a fold", "[reduce]") {
  es::Tensor x = es::ones({3, 2, 600, 4}, device());
  x.requires_grad_();
  es::sum(es::max(x, {0, 2})).backward();
  CHECK(agrees(x.grad(), repeated({3, 2, 600, 4}, 1. / 1800)));
}

TEST_CASE("reductions over a long last axis start anywhere", "[reduce][portable]") {
  const es::DType dtype = GENERATE(es::float16, es::int32);
  Samples samples(9);
  const auto x = twin(samples.array({3, 65'539}, -100, 100), dtype);
  CHECK(agrees(es::sum(2 * x.tensor.float32(), 1),
               2 * reduce(x.plain, {1}, statistic(Reduction::sum))));
  CHECK(agrees(es::min(x.tensor, 1), reduce(x.plain, {1}, statistic(Reduction::min)),
               exactly(dtype)));
}

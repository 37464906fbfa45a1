// Tensors made from nothing, and users' own ops.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/testing.hpp"

namespace {

/// Kolmogorov and Smirnov's distance from a distribution, which exceeds 2 by chance once in 1500.
double distance(oracle::Values values, double (*cumulative)(double)) {
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  double widest = 0, below = 0;
  for (const double value : values) {
    widest = oracle::maximum(widest, std::abs(cumulative(value) - below++ / count));
  }
  return widest * std::sqrt(count);
}

/// Standard normal, if `a` and `b` are independent and have a mean of 0 and a variance of 1.
double correlation(const Array& a, const Array& b) {
  const oracle::Values products = (a * b).values;
  return oracle::statistic(Reduction::sum)(products) / std::sqrt(products.size());
}

}  // namespace

TEST_CASE("filled tensors and ranges", "[layout]") {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  CAPTURE(lengths);
  Samples samples(230);
  const Scene x(samples, lengths);
  const std::int64_t rows = x.plain.rows(), big = (1ll << 40) + 1;
  const es::Device device = es::default_device();
  const Array zeros = Array::zeros({rows, 6});

  Together all;
  all.expect("zeros", es::zeros({rows, 6}, device), zeros);
  all.expect("ones", es::ones({rows, 6}, {es::uint8, device}), zeros + 1, exactly(es::uint8));
  all.expect("full", es::full({rows, 6}, big, {es::int64, device}),
             zeros + static_cast<double>(big), exactly(es::int64));
  all.expect("like", es::full_like(x.tensor, 2.5) + es::ones_like(x.tensor),
             x.plain.with(zeros + 3.5));
  all.expect_items("zeros_like", es::zeros_like(x.varlen()), lengths, zeros);
  CHECK(all.agree());
  CHECK(es::arange(rows, device).to_vector<std::int64_t>() == oracle::steps(0, rows));
  CHECK(es::arange(big, big - rows, -7, device).to_vector<std::int64_t>() ==
        oracle::steps(big, big - rows, -7));
  CHECK(es::arange(5, 2, 1, device).numel() == 0);
  CHECK(es::arange(2, rows + 2, device).to_vector<std::int64_t>() == oracle::steps(2, rows + 2));
}

TEST_CASE("random numbers have their distribution and are independent", "[layout]") {
  const es::Shape shape{1000, 19};
  es::Generator generator(7);
  const auto draw = [&](const auto& function) {
    return download(function(shape, es::default_device(), generator));
  };
  const Array uniform = draw(es::rand), normal = draw(es::randn), next = draw(es::randn);
  CHECK(std::ranges::min(uniform.values) >= 0);
  CHECK(std::ranges::max(uniform.values) < 1);
  CHECK(distance(uniform.values, [](double x) { return x; }) < 2);
  CHECK(distance(normal.values, [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }) <
        2);

  CHECK(std::abs(correlation(normal, next)) < 4);
  for (const int axis : {0, 1}) {
    const std::int64_t size = shape[axis];
    CHECK(std::abs(correlation(take(normal, axis, oracle::steps(1, size)),
                               take(normal, axis, oracle::steps(0, size - 1)))) < 4);
  }
}

TEST_CASE("random numbers depend on their seed and their place alone", "[layout][portable]") {
  const es::Shape shape{300, 19};
  const es::Device device = es::default_device();
  es::manual_seed(11);
  const LazyDense uniform = es::rand(shape, device);
  const std::uint64_t state = es::default_generator().state();
  const LazyDense normal = es::randn(shape, device);
  const Array first = download(uniform), second = download(normal);
  CHECK(agrees(normal, second, exactly()));
  CHECK(agrees(es::transpose(uniform), permute(first, {1, 0}), exactly()));

  es::Generator same(11), other(12);
  CHECK(agrees(es::rand(shape, {}, same), first, exactly()));
  CHECK(agrees(es::randn(shape, {}, same), second));
  CHECK_FALSE(agrees(es::rand(shape, device, other), first));

  Samples samples(231);
  const Scene x(samples, {200, 0, 100}, {.row = {19}});
  other.manual_seed(11);
  CHECK(agrees(es::rand_like(x.tensor, other), first, exactly()));
  other.manual_seed(state);
  CHECK(agrees(es::randn_like(x.varlen(), other), second, exactly()));
  CHECK(agrees(es::randn({0, 19}, device), Array::zeros({0, 19})));
}

TEST_CASE("rounding never takes a uniform number to 1", "[layout]") {
  const Array values = download(es::rand({1000, 19}, {es::bfloat16, es::default_device()}));
  CHECK(std::ranges::max(values.values) < 1);
  CHECK(std::ranges::max(values.values) > 0.99);
}

TEST_CASE("a user's op fuses and broadcasts", "[layout][portable]") {
  const es::CustomOp<1> step("step", "if (x < 0) return -1; return x > 1 ? 1 : x;");
  const es::CustomOp<2> hypot("hypot", "sqrt(x * x + y * y)");
  const es::CustomOp<3> lerp("lerp", "x + z * (y - x)");
  const es::CustomOp<2> namesake("hypot", "x - y");
  Samples samples(232);
  const Scene x(samples, GENERATE(from_range(batches())), {.row = {19}});
  const auto shift = samples.dense({19});
  const LazySparse y =
      lerp(step(x.tensor), 2 * hypot(x.tensor, shift.tensor), 0.25f) + namesake(3, x.tensor);

  const Array low = map([](double v) { return v < 0 ? -1 : std::min(v, 1.0); }, x.feats());
  const Array high = 2 * map(oracle::sqrt, x.feats() * x.feats() + shift.plain * shift.plain);
  CHECK(agrees(y, low + 0.25 * (high - low) + 3 - x.feats()));
  CHECK(warm_launches(y) == (x.plain.rows() > 0 ? 1 : 0));
}

TEST_CASE("a user's op has a value on every path", "[layout]") {
  const es::CustomOp<1> twice("twice", "/* return */ 2 * x  // What to return");
  const es::CustomOp<1> partial("partial", "if (x > 0) return x;");
  const es::Tensor x = es::Tensor(std::vector{-1.f, 3.f}, {2}).to(es::default_device());
  const std::vector<float> y = partial(twice(x)).to_vector<float>();
  CHECK(std::isnan(y[0]));
  CHECK(y[1] == 6);
}

TEST_CASE("a user's op that does not compile throws, and the library goes on",
          "[layout][portable]") {
  const es::CustomOp<1> broken("broken", "x + no_such_name");
  const auto x = Samples(233).dense({5, 6});
  CHECK_THROWS_AS(es::eval(broken(x.tensor)), es::CompileError);
  CHECK_REFUSED(es::eval(broken(x.tensor)), "broken", "x + no_such_name", "the float x", "log1p");
  CHECK(agrees(x.tensor + 1, x.plain + 1));
}

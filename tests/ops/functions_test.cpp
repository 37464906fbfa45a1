// Every elementwise op on reals, over ordinary arguments and awkward ones.
#include <cfloat>
#include <cmath>
#include <functional>

#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace {

/// Where functions overflow, underflow, change branch or tie.
Array awkward_numbers() {
  return with_both_signs({{0, 0x1p-149, 1e-40, FLT_MIN, 1e-20, 1e-7, 1e-4},
                          {0.5 - 0x1p-25, 0.5, 1 - 0x1p-24, 1, 1 + 0x1p-23, 1.5, 2, 2.5, 3},
                          {M_PI_2, M_PI, 9.1, 17, 87, 88.7, 89, 100, 104},
                          {1e4, 0x1p23 - 0.5, 0x1p23 + 1, 3e9, 1e20, FLT_MAX, INFINITY}});
}

/// Those, then a sweep of the range in which activations bend, then every order of magnitude.
Array arguments() {
  Samples samples(1);
  std::vector<double> numbers = awkward_numbers().values;
  for (int i = 0; i < 1000; ++i) numbers.push_back(samples.between(-12, 12));
  for (int i = 0; i < 400; ++i) {
    numbers.push_back(std::ldexp(samples.between(-1, 1), static_cast<int>(i * 0.68) - 145));
  }
  return Array::vector(numbers);
}

/// Small results are held to the same relative error as large ones, down to the denormals.
constexpr Precision kRelative{.relative = 2e-6, .absolute = 0x1p-149, .signed_zeros = true};
/// exp magnifies the rounding of its argument, and its reciprocal may underflow early.
constexpr Precision kSaturating{.relative = 1e-5, .absolute = 1e-35};
/// 1 + erf and 1 + tanh cancel for negative arguments, as they do in PyTorch.
constexpr Precision kCancelling{.relative = 2e-6, .absolute = 1e-6};
constexpr Precision kEitherZero{};
constexpr Precision kTruth = exactly(es::boolean);

}  // namespace

TEST_CASE("exact functions of one real", "[elementwise][portable]") {
  const auto x = twin(arguments());
  Together all;
  const auto expect = [&](const char* name, const auto& got, double (*function)(double),
                          const Precision& precision = exactly()) {
    all.expect(name, got, oracle::map(function, x.plain), precision);
  };
  expect("neg", -x.tensor, [](double v) { return -v; });
  expect("abs", es::abs(x.tensor), std::fabs);
  expect("square", es::square(x.tensor), [](double v) { return v * v; });
  expect("reciprocal", es::reciprocal(x.tensor), [](double v) { return 1 / v; });
  expect("sqrt", es::sqrt(x.tensor), std::sqrt);
  expect("floor", es::floor(x.tensor), std::floor);
  expect("ceil", es::ceil(x.tensor), std::ceil);
  expect("round", es::round(x.tensor), std::nearbyint);
  expect("sign", es::sign(x.tensor), oracle::sign, kEitherZero);
  expect("relu", es::relu(x.tensor), oracle::relu, kEitherZero);
  expect("leaky_relu", es::leaky_relu(x.tensor), [](double v) { return v < 0 ? v * 0.01f : v; });
  expect("clamp", es::clamp(x.tensor, -1, 2.5), [](double v) {
    return v < -1 ? -1 : v > 2.5 ? 2.5 : v;
  });
  expect(
      "isnan", es::isnan(x.tensor), [](double v) { return 1.0 * std::isnan(v); }, kTruth);
  expect(
      "isfinite", es::isfinite(x.tensor), [](double v) { return 1.0 * std::isfinite(v); }, kTruth);
  CHECK(all.agree());
}

TEST_CASE("transcendental functions", "[elementwise][portable]") {
  const auto x = twin(arguments());
  Together all;
  const auto expect = [&](const char* name, const auto& got, double (*function)(double)) {
    all.expect(name, got, oracle::map(function, x.plain), kRelative);
  };
  expect("exp", es::exp(x.tensor), std::exp);
  expect("expm1", es::expm1(x.tensor), std::expm1);
  expect("log", es::log(x.tensor), std::log);
  expect("log1p", es::log1p(x.tensor), std::log1p);
  expect("rsqrt", es::rsqrt(x.tensor), [](double v) { return 1 / std::sqrt(v); });
  expect("sin", es::sin(x.tensor), std::sin);
  expect("cos", es::cos(x.tensor), std::cos);
  expect("tanh", es::tanh(x.tensor), std::tanh);
  expect("erf", es::erf(x.tensor), std::erf);
  CHECK(all.agree());
}

TEST_CASE("inverse trigonometry, and powers of two", "[elementwise][portable]") {
  const auto x = twin(arguments()), y = twin(awkward_numbers());
  const auto column = twin(y.plain.reshaped({y.plain.shape[0], 1}));
  Together all;
  const auto expect = [&](const char* name, const auto& got, double (*function)(double)) {
    all.expect(name, got, oracle::map(function, x.plain), kRelative);
  };
  expect("exp2", es::exp2(x.tensor), std::exp2);
  expect("log2", es::log2(x.tensor), std::log2);
  expect("tan", es::tan(x.tensor), std::tan);
  expect("atan", es::atan(x.tensor), std::atan);
  expect("asin", es::asin(x.tensor), std::asin);
  expect("acos", es::acos(x.tensor), std::acos);
  all.expect(
      "atan2", es::atan2(column.tensor, y.tensor),
      oracle::zip([](double a, double b) { return std::atan2(a, b); }, column.plain, y.plain),
      kRelative);
  const auto whole = twin(Array::vector({-149, -20, 0, 1, 13, 127}));
  all.expect("whole powers", es::log2(es::exp2(whole.tensor)), whole.plain, kEitherZero);
  CHECK(all.agree());

  CHECK(gradients_agree([](Samples& samples) -> std::vector<Outcome> {
    const auto a = samples.dense({40}), b = samples.dense({40});
    const auto of_part = [&](double (*function)(double)) { return map(function, a.plain * 0.4); };
    const auto part = a.tensor * 0.4;
    return {{es::exp2(part), of_part(std::exp2)},
            {es::log2(es::abs(b.tensor)),
             oracle::map([](double v) { return std::log2(std::abs(v)); }, b.plain)},
            {es::tan(part), of_part(std::tan)},
            {es::atan(part), of_part(std::atan)},
            {es::asin(part), of_part(std::asin)},
            {es::acos(part), of_part(std::acos)},
            {es::atan2(a.tensor, b.tensor),
             oracle::zip([](double u, double v) { return std::atan2(u, v); }, a.plain, b.plain)}};
  }));
}

TEST_CASE("smooth activations", "[elementwise][portable]") {
  const auto x = twin(arguments());
  const auto elu = [](double v) { return v < 0 ? 1.5 * std::expm1(v) : v; };
  Together all;
  all.expect("sigmoid", es::sigmoid(x.tensor), map(oracle::sigmoid, x.plain), kSaturating);
  all.expect("silu", es::silu(x.tensor), map(oracle::silu, x.plain), kSaturating);
  all.expect("softplus", es::softplus(x.tensor), map(oracle::softplus, x.plain), kSaturating);
  all.expect("gelu", es::gelu(x.tensor), map(oracle::gelu, x.plain), kCancelling);
  all.expect("gelu_tanh", es::gelu_tanh(x.tensor), map(oracle::gelu_tanh, x.plain), kCancelling);
  all.expect("elu", es::elu(x.tensor, 1.5f), map(elu, x.plain), kRelative);
  CHECK(all.agree());
}

TEST_CASE("functions of two reals, on every pair of awkward numbers", "[elementwise][portable]") {
  const Array numbers = awkward_numbers();
  const auto x = twin(numbers.reshaped({numbers.shape[0], 1}));
  const auto y = twin(numbers);
  Together all;
  const auto expect = [&](const char* name, const auto& got, const auto& function,
                          const Precision& precision = exactly()) {
    all.expect(name, got, oracle::zip(function, x.plain, y.plain), precision);
  };
  expect("add", x.tensor + y.tensor, std::plus());
  expect("sub", x.tensor - y.tensor, std::minus());
  expect("mul", x.tensor * y.tensor, std::multiplies());
  expect("div", x.tensor / y.tensor, std::divides());
  expect("maximum", es::maximum(x.tensor, y.tensor), oracle::maximum, kEitherZero);
  expect("minimum", es::minimum(x.tensor, y.tensor), oracle::minimum, kEitherZero);
  expect("equal", x.tensor == y.tensor, std::equal_to(), kTruth);
  expect("not_equal", x.tensor != y.tensor, std::not_equal_to(), kTruth);
  expect("less", x.tensor < y.tensor, std::less(), kTruth);
  expect("less_equal", x.tensor <= y.tensor, std::less_equal(), kTruth);
  expect("greater", x.tensor > y.tensor, std::greater(), kTruth);
  expect("greater_equal", x.tensor >= y.tensor, std::greater_equal(), kTruth);

  const auto power = [](double base, double exponent) { return std::pow(base, exponent); };
  expect("pow", es::pow(x.tensor, y.tensor), power, kSaturating);
  all.expect("where", es::where(x.tensor > 0, x.tensor, y.tensor),
             where(x.plain > 0, x.plain, y.plain), exactly());
  CHECK(all.agree());
}

TEST_CASE("a number may stand on either side", "[elementwise]") {
  Samples samples(2);
  const auto x = samples.sparse(samples.cloud({9, 4}), {5});
  Together all;
  all.expect("x - 3", x.tensor - 3, x.plain - 3, exactly());
  all.expect("3 - x", 3 - x.tensor, 3 - x.plain, exactly());
  all.expect("x / 3", x.tensor / 3.0, x.plain / 3, exactly());
  all.expect("3 / x", 3.f / x.tensor, 3 / x.plain, exactly());
  all.expect("1 > x", 1 > x.tensor, 1 > x.plain, kTruth);
  all.expect("x^3", es::pow(x.tensor, 3), x.plain * x.plain * x.plain);
  all.expect("2^x", es::pow(2, x.tensor), map([](double v) { return std::exp2(v); }, x.plain));
  all.expect("where", es::where(x.tensor > 0, 1.5, -2), where(x.plain > 0, 1.5, -2), exactly());
  CHECK(all.agree());
}

TEST_CASE("a product and a sum are rounded separately", "[elementwise][portable]") {
  // The square is 1 + 2^-11 + 2^-24, whose last term only a contracted multiply-add would keep.
  const es::Tensor x = upload(Array::vector({1 + 0x1p-12}));
  CHECK(agrees(x * x - 1, Array::vector({0x1p-11}), exactly()));
}

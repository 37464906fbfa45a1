// Exponentials with half results, which a GPU computes with its approximate instructions.
#include <cmath>

#include "support/testing.hpp"

namespace {

/// Every finite value of a dtype that has these bits after the point and this least exponent.
Array all_finite(int fraction_bits, int least_exponent) {
  std::vector<double> values;
  const int steps = 1 << fraction_bits;
  for (int exponent = least_exponent; exponent <= 1 - least_exponent; ++exponent) {
    for (int i = exponent == least_exponent ? 0 : steps; i < 2 * steps; ++i)
      values.push_back(std::ldexp(i, exponent - fraction_bits));
  }
  return with_both_signs({values, {INFINITY}});
}

/// What kernels/cuda/math.cuh promises before the final rounding.
constexpr double kHalfMathError = 7e-6;

}  // namespace

TEST_CASE("exponentials of every half value", "[elementwise]") {
  const es::DType dtype = GENERATE(es::float16, es::bfloat16);
  const auto x = twin(dtype == es::float16 ? all_finite(10, -14) : all_finite(7, -126), dtype);
  const auto sigmoid = [](double v) { return 1 / (1 + std::exp(-v)); };
  Together all;
  all.expect("exp", es::exp(x.tensor), oracle::map([](double v) { return std::exp(v); }, x.plain),
             {.dtype = dtype, .relative = kHalfMathError, .absolute = 0x1p-149});
  // A sigmoid below the normal floats may be 0.
  all.expect("sigmoid", es::sigmoid(x.tensor), oracle::map(sigmoid, x.plain),
             {.dtype = dtype, .relative = kHalfMathError, .absolute = 0x1p-126});
  all.expect("silu", es::silu(x.tensor),
             oracle::map([&](double v) { return v * sigmoid(v); }, x.plain),
             {.dtype = dtype, .relative = kHalfMathError, .absolute = 128 * 0x1p-126});
  CHECK(all.agree());
}

// The stand-in driver computes these instructions accurately, so this follows the same steps with
// the largest errors that the PTX manual allows: 2 ulp for ex2.approx, and 1 for rcp.approx.
TEST_CASE("the approximate instructions' worst errors stay within the promise", "[host]") {
  const auto off_by = [](double exact, int ulps) {
    auto value = float(exact);
    for (int i = 0; i < std::abs(ulps); ++i) value = std::nextafter(value, ulps * INFINITY);
    return value;
  };
  double worst = 0;
  for (float x = -87; x < 87; x += 0x1p-10f) {
    for (const int sign : {-1, 1}) {
      const float power = off_by(std::exp2(double(x * -1.44269504f)), 2 * sign);
      const float sigmoid = off_by(1 / double(1 + power), -sign);
      worst = std::max({worst, std::abs(power / std::exp(-double(x)) - 1),
                        std::abs(sigmoid * (1 + std::exp(-double(x))) - 1)});
    }
  }
  CHECK(worst < kHalfMathError);
}

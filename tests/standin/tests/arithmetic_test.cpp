// What the compiler and libdevice make of ordinary code, against the host.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "device.hpp"
#include "kernels/mixed.cuh"

TEST_CASE_METHOD(Device, "C++ computes what it does on the host", "[arithmetic]") {
  const Program program(R"(
    #include "mixed.cuh"
    KERNEL run(Settings settings, Bits* x) {
      x[gid()] = mix(x[gid()] + settings.weights[x[gid()] % 1000], settings.scale);
    })");
  Settings settings{.scale = 0.37};
  for (int at = 0; at < 1000; ++at) settings.weights[at] = static_cast<short>(noise(-at));
  const auto inputs = tabulate(2000, [](int at) { return Bits{noise(at)}; });
  const auto expected = tabulate(2000, [&](int at) {
    return mix(inputs[at] + settings.weights[inputs[at] % 1000], settings.scale);
  });
  const Buffer<Bits> values(inputs);
  program.launch("run", {20, 100}, settings, values);
  CHECK(values.read() == expected);
}

TEST_CASE_METHOD(Device, "libdevice is within its documented error", "[arithmetic]") {
  struct Function {
    std::string call;
    double (*exact)(double);
    double low, high, ulps;
  };
  // Large arguments take sinf and cosf through a table and local memory.
  const Function functions[] = {
      {"expf(x)", std::exp, -100, 88, 2},
      {"logf(x)", std::log, 1e-6, 1e3, 1},
      {"log1pf(x)", std::log1p, -0.99, 9, 1},
      {"expm1f(x)", std::expm1, -9, 9, 1},
      {"sinf(x)", std::sin, -9, 9, 2},
      {"sinf(x)", std::sin, -1e20, 1e20, 2},
      {"cosf(x)", std::cos, -1e7, 1e7, 2},
      {"tanhf(x)", std::tanh, -5, 5, 2},
      {"erff(x)", std::erf, -4, 4, 2},
      {"rsqrtf(x)", [](double x) { return 1 / std::sqrt(x); }, 0.1, 99, 2},
      {"powf(x, 2.5f)", [](double x) { return std::pow(x, 2.5); }, 0, 99, 4},
      {"exp(double(x))", std::exp, -50, 50, 1},
      {"log(double(x))", std::log, 0.1, 50, 1},
      {"sin(double(x))", std::sin, -1e12, 1e12, 1}};
  for (const Function& function : functions) {
    const Program program("KERNEL f(float* v) { float x = v[gid()]; v[gid()] = " + function.call +
                          "; }");
    const auto inputs = tabulate(1024, [&](int at) {
      return float(std::lerp(function.low, function.high, double(noise(at) >> 11) * 0x1p-53));
    });
    const Buffer<float> values(inputs);
    program.launch("f", {4, 256}, values);
    const auto results = values.read();
    int outside = 0;
    for (size_t at = 0; at < inputs.size(); ++at) {
      const float nearest = float(function.exact(inputs[at]));
      const double ulp = std::nextafter(std::fabs(nearest), INFINITY) - std::fabs(nearest);
      outside += !(std::fabs(double{results[at]} - nearest) <= function.ulps * ulp);
    }
    INFO(function.call);
    CHECK(outside == 0);
  }
}

TEST_CASE_METHOD(Device, "the host's rounding mode is neither used nor changed", "[arithmetic]") {
  const Program program("KERNEL third(float* x) { *x = *x / 3; }");
  const Buffer<float> value(std::vector{1.F});
  program.launch("third", {1, 1}, value);
  std::fesetround(FE_DOWNWARD);
  const CUresult result = cuCtxSynchronize();
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  ok(result);
  CHECK(mode == FE_DOWNWARD);
  CHECK(std::bit_cast<uint32_t>(value.read()[0]) == 0x3eaaaaab);
}

TEST_CASE_METHOD(Device, "every 16-bit float converts in every rounding", "[conversions]") {
  const bool bfloat = GENERATE(false, true);
  const int fraction = bfloat ? 7 : 10, bias = bfloat ? 127 : 15;
  const int infinity = bfloat ? 0x7f80 : 0x7c00;
  // By the format's definition. Infinity gets the next power of two, as rounding treats it.
  const auto value_of = [&](int bits) {
    const int exponent = bits >> fraction, one = exponent == 0 ? 0 : 1 << fraction;
    return std::ldexp(one + bits % (1 << fraction), std::max(exponent, 1) - bias - fraction);
  };
  const Program program(R"(
    #define NARROW(mode, to) asm("cvt." mode "." TYPE ".f32 %0, %1;" : "=h"(to) : "f"(x[gid()]))
    KERNEL narrow(const float* x, unsigned short (*y)[4]) {
      NARROW("rn", y[gid()][0]);
      NARROW("rz", y[gid()][1]);
      NARROW("rm", y[gid()][2]);
      NARROW("rp", y[gid()][3]);
    }
    KERNEL widen(float* x) {
      asm("cvt.f32." TYPE " %0, %1;" : "=f"(x[gid()]) : "h"((unsigned short)gid()));
    })",
                        {bfloat ? "-DTYPE=\"bf16\"" : "-DTYPE=\"f16\""});

  const Buffer<float> widened(0x10000);
  program.launch("widen", {256, 256}, widened);
  const auto floats = widened.read();
  int wrong = 0;
  for (int bits = 0; bits < infinity; ++bits) {
    wrong += floats[bits] != value_of(bits) || floats[bits | 0x8000] != -value_of(bits);
  }
  CHECK(wrong == 0);
  CHECK(floats[infinity] == INFINITY);
  CHECK(std::isnan(floats[infinity + 1]));

  // Each value, and a quarter, a half and three quarters of the way to the next, in turn of sign.
  std::vector<float> inputs;
  std::vector<uint16_t> expected;
  for (int below = 0; below < infinity; ++below) {
    const int sign = below % 3 == 0 ? 0x8000 : 0;
    for (int quarters = 0; quarters < 4; ++quarters) {
      const double size = std::lerp(value_of(below), value_of(below + 1), quarters / 4.0);
      inputs.push_back(float(sign ? -size : size));
      const int above = below + (quarters != 0);
      const int nearest = quarters == 3 || (quarters == 2 && below % 2 == 1) ? above : below;
      for (int bits : {nearest, below, sign ? above : below, sign ? below : above}) {
        expected.push_back(sign | bits);
      }
    }
  }
  const Buffer<uint16_t> narrowed(expected.size());
  program.launch("narrow", {unsigned(inputs.size() / 128), 128}, Buffer<float>(inputs), narrowed);
  CHECK(std::ranges::equal(narrowed.read(), expected));
}

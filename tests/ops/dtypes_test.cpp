// Promotion, casts and the half types.
#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "support/testing.hpp"

namespace {

constexpr std::array kDTypes{es::boolean, es::uint8,    es::int32,  es::int64,
                             es::float16, es::bfloat16, es::float32};

/// Ties of each half type, the ends of each range, and what lies just beyond them.
Array hard_to_convert() {
  return with_both_signs({{0, 1e-40, 0x1p-25, 0x1.8p-24, 0x1.01p-25, 6e-5, 0.5, 0.999, 1.5, 2.5},
                          {255.9, 256, 257, 259, 2049, 2051, 65504, 65519, 65520},
                          {0x1p31 - 128, 0x1p31, 3e9, 0x1p62, 0x1p63, 1e30, FLT_MAX, INFINITY}});
}

}  // namespace

TEST_CASE("two dtypes give the later one", "[elementwise]") {
  for (const es::DType a : kDTypes) {
    for (const es::DType b : kDTypes) {
      CAPTURE(a, b);
      const es::Tensor x = upload(1.0, a), y = upload(1.0, b);
      const bool both_halves = std::min(a, b) == es::float16 && std::max(a, b) == es::bfloat16;
      const es::DType common = both_halves ? es::float32 : std::max(a, b);
      CHECK(es::maximum(x, y).dtype() == common);
      CHECK(es::where(x > y, x, y).dtype() == common);
      CHECK((x + y).dtype() == (common == es::boolean ? es::int32 : common));
      CHECK((x / y).dtype() == (is_floating(common) ? common : es::float32));
      CHECK((x < y).dtype() == es::boolean);
    }
  }
}

TEST_CASE("a number never widens a tensor of its own sort", "[elementwise]") {
  for (const es::DType dtype : kDTypes) {
    CAPTURE(dtype);
    const es::Tensor x = upload(1.0, dtype);
    const es::DType real = is_floating(dtype) ? dtype : es::float32;
    CHECK((x * 2.5).dtype() == real);
    CHECK(es::exp(x).dtype() == real);
    if (dtype != es::boolean) CHECK((x * 2).dtype() == dtype);
  }
}

TEST_CASE("casts from reals round to even or saturate", "[elementwise][portable]") {
  const es::DType from = GENERATE(es::float32, es::float16, es::bfloat16);
  CAPTURE(from);
  const auto x = twin(hard_to_convert(), from);
  Together all;
  for (const es::DType to : kDTypes) {
    all.expect(to_string(to), x.tensor.to(to), rounded(x.plain, to), exactly(to));
  }
  CHECK(all.agree());
}

TEST_CASE("casts from integers round or wrap", "[elementwise][portable]") {
  const es::DType from = GENERATE(es::uint8, es::int32, es::int64);
  CAPTURE(from);
  const auto x = twin(Array::vector({0, 1, -1, 255, 256, 257, 259, -2049, 2051, 65520, 0x1p24 + 1,
                                     0x1p31 - 1, -0x1p31, 0x1p32, 0x1p40 + 5}),
                      from);
  Together all;
  for (const es::DType to : kDTypes) {
    const bool wraps = to == es::uint8 || to == es::int32;
    all.expect(to_string(to), x.tensor.to(to), wraps ? wrapped(x.plain, to) : rounded(x.plain, to),
               exactly(to));
  }
  CHECK(all.agree());
}

TEST_CASE("a cast rounds at once, even inside a kernel", "[elementwise][portable]") {
  const auto x = twin(hard_to_convert());
  Together all;
  all.expect("half", x.tensor.half().float32(), rounded(x.plain, es::float16), exactly());
  all.expect("bfloat16", x.tensor.bfloat16().float32(), rounded(x.plain, es::bfloat16), exactly());
  all.expect("int32", x.tensor.to(es::int32).float32(), rounded(x.plain, es::int32), exactly());
  all.expect("boolean", x.tensor.to(es::boolean).float32(), rounded(x.plain, es::boolean),
             exactly());
  CHECK(all.agree());
}

TEST_CASE("half types are float32 until they are stored", "[elementwise][portable]") {
  const es::DType dtype = GENERATE(es::float16, es::bfloat16);
  CAPTURE(dtype);
  Samples samples(3);
  const Cloud cloud = samples.cloud({30, 11});
  const auto x = samples.sparse(cloud, {19}, dtype), y = samples.sparse(cloud, {19}, dtype);

  Together all;
  all.expect("product", x.tensor * y.tensor, x.plain * y.plain, exactly(dtype));
  all.expect("gated", x.tensor + es::silu(x.tensor * 0.3f) * y.tensor,
             x.plain + map(oracle::silu, x.plain * 0.3f) * y.plain, nearly(dtype));
  all.expect("beyond float16's range", x.tensor * 0x1p20 / 0x1p20, x.plain, exactly(dtype));
  all.expect("beyond its precision", (x.tensor + 4096) - 4096,
             rounded(x.plain + 4096, es::float32) - 4096, exactly(dtype));
  CHECK(all.agree());
}

TEST_CASE("mixed half types meet in float32", "[elementwise]") {
  Samples samples(4);
  const auto x = samples.dense({7, 8}, es::float16), y = samples.dense({7, 8}, es::bfloat16);
  CHECK(agrees(x.tensor * y.tensor, x.plain * y.plain, exactly(es::float32)));
}

#include <cmath>

#include "support/testing.hpp"

TEST_CASE("layer_norm at each width", "[norm]") {
  const std::int64_t width = GENERATE(1, 3, 19, 64, 1536, 20000);
  CAPTURE(width);
  Samples samples(20);
  const Cloud cloud = samples.cloud({width > 64 ? 3 : 1100, 0, 2});
  const auto x = samples.sparse(cloud, {width});
  const auto gain = samples.dense({width}), bias = samples.dense({width});
  const Array normal = oracle::layer_norm(x.plain);

  Together all;
  all.expect("bare", es::layer_norm(x.tensor), normal);
  all.expect("gain and bias", es::layer_norm(x.tensor, gain.tensor, bias.tensor),
             normal * gain.plain + bias.plain);
  CHECK(all.agree());
}

TEST_CASE("norms that measure a batch of rows at once", "[norm]") {
  // The batch's size follows from the width. g++ 12 miscompiled some when it reused stack slots.
  const std::int64_t width = GENERATE(256, 512, 768, 1024, 2048);
  CAPTURE(width);
  const auto x = Samples(25).dense({27, width});
  CHECK(agrees(es::layer_norm(x.tensor), oracle::layer_norm(x.plain)));
}

TEST_CASE("layer_norm takes a gain, a bias or an epsilon alone", "[norm]") {
  Samples samples(21);
  const auto x = samples.dense({2, 7, 10});
  const auto gain = samples.dense({10}), bias = samples.dense({10});
  const Array normal = oracle::layer_norm(x.plain);

  Together all;
  all.expect("gain", es::layer_norm(x.tensor, gain.tensor, {}), normal * gain.plain);
  all.expect("bias", es::layer_norm(x.tensor, std::nullopt, bias.tensor), normal + bias.plain);
  all.expect("undefined", es::layer_norm(x.tensor, es::Tensor(), es::Tensor()), normal);
  all.expect("epsilon", es::layer_norm(x.tensor, 0.5f), oracle::layer_norm(x.plain, 0.5));
  CHECK(all.agree());
}

TEST_CASE("layer_norm of hard rows", "[norm][portable]") {
  Samples samples(22);
  const Array noise = samples.array({4, 19});

  SECTION("a large mean does not swamp the variance") {
    // The mean itself is rounded by about 1e4 * 2^-24. A variance of E[x²] - E[x]² is off by 10.
    const auto x = twin(noise + 1e4);
    CHECK(agrees(es::layer_norm(x.tensor), oracle::layer_norm(x.plain), {.absolute = 4e-3}));
  }
  SECTION("large and small rows") {
    const auto x = twin(noise * Array({4, 1}, {1e15, 1e4, 1e-3, 1e-20}));
    CHECK(agrees(es::layer_norm(x.tensor), oracle::layer_norm(x.plain)));
  }
  SECTION("a row of zeros gives zeros") {
    const Array zeros = Array::zeros({4, 19});
    CHECK(agrees(es::layer_norm(upload(zeros)), zeros));
  }
  SECTION("a NaN or an infinity spoils its own row and no other") {
    Array spoiled = noise;
    spoiled.values[19] = NAN;
    spoiled.values[3 * 19 - 1] = INFINITY;
    const auto x = twin(spoiled);
    CHECK(agrees(es::layer_norm(x.tensor), oracle::layer_norm(x.plain)));
  }
}

TEST_CASE("layer_norm counts nothing beyond the end of a row", "[norm][portable]") {
  // Lanes that pad a row hold 1 / 0 here, unless they are masked after the prologue.
  Samples samples(23);
  const auto x = twin(samples.array({9, 21}, 0.5, 2));
  CHECK(agrees(es::layer_norm(1 / x.tensor), oracle::layer_norm(1 / x.plain)));
}

TEST_CASE("layer_norm of rows with several axes normalises the last", "[norm]") {
  Samples samples(24);
  const Cloud cloud = samples.cloud({13, 20});
  const auto x = samples.sparse(cloud, {3, 10});
  const auto scale = samples.dense({2, 3, 1});
  CHECK(agrees(es::layer_norm(x.tensor) * scale.tensor,
               oracle::layer_norm(x.plain) * cloud.spread(scale.plain)));
}

TEST_CASE("norms nest and stand side by side", "[norm]") {
  Samples samples(25);
  const Cloud cloud = samples.cloud({40, 7});
  const auto x = samples.sparse(cloud, {40}), y = samples.sparse(cloud, {40});
  CHECK(agrees(
      es::layer_norm(es::layer_norm(x.tensor) * es::layer_norm(y.tensor) + x.tensor),
      oracle::layer_norm(oracle::layer_norm(x.plain) * oracle::layer_norm(y.plain) + x.plain)));
}

TEST_CASE("a modulated norm in each dtype", "[norm][portable]") {
  const es::DType dtype = GENERATE(es::float32, es::float16, es::bfloat16);
  CAPTURE(dtype);
  Samples samples(26);
  const Cloud cloud = samples.cloud({70, 0, 33});
  const auto x = samples.sparse(cloud, {128}, dtype);
  const auto scale = samples.dense({3, 128}, dtype), shift = samples.dense({3, 128}, dtype);
  const Array modulated =
      oracle::layer_norm(x.plain) * (1 + cloud.spread(scale.plain)) + cloud.spread(shift.plain);
  CHECK(agrees(x.tensor + es::silu(es::layer_norm(x.tensor) * (1 + scale.tensor) + shift.tensor),
               x.plain + map(oracle::silu, modulated), nearly(dtype)));
}

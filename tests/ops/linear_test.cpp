#include <cmath>

#include "support/testing.hpp"

namespace {

struct Layer {
  std::int64_t rows, in, out;
  es::DType dtype = es::float32;
};

void check_layer(const Layer& layer) {
  CAPTURE(layer.rows, layer.in, layer.out, layer.dtype);
  Samples samples(30);
  const auto x = samples.sparse(samples.cloud({layer.rows}), {layer.in}, layer.dtype);
  const auto weight = samples.weight({layer.out, layer.in}, layer.dtype);
  const auto bias = samples.dense({layer.out}, layer.dtype);
  CHECK(agrees(es::linear(x.tensor, weight.tensor, bias.tensor),
               oracle::linear(x.plain, weight.plain) + bias.plain, nearly(layer.dtype)));
}

}  // namespace

TEST_CASE("linear at odd and wide channel counts", "[linear]") {
  check_layer(GENERATE(Layer{5, 1, 1}, Layer{131, 64, 64}, Layer{70, 300, 261}, Layer{3, 2050, 3},
                       Layer{70, 264, 136, es::bfloat16}));
}

TEST_CASE("linear on one row, and on several tiles", "[linear][portable]") {
  const std::int64_t rows = GENERATE(1, 2311);
  const es::DType dtype = GENERATE(es::float32, es::float16);
  check_layer({rows, 19, 37, dtype});
}

TEST_CASE("linear acts on the last axis of any tensor", "[linear]") {
  Samples samples(31);
  const auto weight = samples.weight({7, 10});
  const auto check = [&](const auto& x) {
    CHECK(agrees(es::linear(x.tensor, weight.tensor), oracle::linear(x.plain, weight.plain)));
  };
  check(samples.dense({10}));
  check(samples.dense({2, 3, 10}));
  check(samples.sparse(samples.cloud({9, 0, 4}), {3, 10}));
}

TEST_CASE("linear with a prologue and an epilogue", "[linear]") {
  Samples samples(32);
  const Cloud cloud = samples.cloud({50, 0, 27});
  const auto x = samples.sparse(cloud, {21});
  const auto weight = samples.weight({21, 21});
  const auto gate = samples.dense({3, 21});

  // The prologue is 0 / 0 in any padding, which a zero weight would not cancel.
  const auto hidden = es::linear(es::tanh(x.tensor) / x.tensor, weight.tensor);
  const Array plain_hidden = oracle::linear(map(oracle::tanh, x.plain) / x.plain, weight.plain);
  Together all;
  all.expect("hidden", hidden, plain_hidden);
  all.expect("gated", x.tensor + gate.tensor * es::layer_norm(hidden),
             x.plain + cloud.spread(gate.plain) * oracle::layer_norm(plain_hidden));
  CHECK(all.agree());
}

TEST_CASE("an MLP with a norm in front", "[linear]") {
  Samples samples(33);
  const auto x = samples.sparse(samples.cloud({90}), {24});
  const auto up = samples.weight({96, 24}), down = samples.weight({24, 96});
  const Array hidden = map(oracle::gelu, oracle::linear(oracle::layer_norm(x.plain), up.plain));
  CHECK(agrees(
      x.tensor + es::linear(es::gelu(es::linear(es::layer_norm(x.tensor), up.tensor)), down.tensor),
      x.plain + oracle::linear(hidden, down.plain)));
}

TEST_CASE("a linear of a per-item vector modulates the rows", "[linear]") {
  Samples samples(34);
  const Cloud cloud = samples.cloud({20, 0, 9});
  const auto x = samples.sparse(cloud, {7});
  const auto condition = samples.dense({3, 10}), weight = samples.weight({7, 10});
  CHECK(agrees(x.tensor * es::linear(condition.tensor, weight.tensor),
               x.plain * cloud.spread(oracle::linear(condition.plain, weight.plain))));
}

TEST_CASE("a weight may be an expression, or of another dtype", "[linear]") {
  Samples samples(35);
  const auto x = samples.dense({6, 10}), weight = samples.weight({7, 10});
  CHECK(agrees(es::linear(x.tensor, weight.tensor * 3), oracle::linear(x.plain, weight.plain * 3)));

  const auto half = samples.dense({6, 10}, es::float16);
  CHECK(agrees(es::linear(half.tensor, weight.tensor), oracle::linear(half.plain, weight.plain)));
}

TEST_CASE("a new weight is never taken for a freed one", "[linear]") {
  // The pool hands out the same address each time round.
  Samples samples(36);
  const auto x = samples.dense({6, 10});
  for (int round = 0; round < 4; ++round) {
    const auto weight = samples.weight({7, 10});
    CHECK(agrees(es::linear(x.tensor, weight.tensor), oracle::linear(x.plain, weight.plain)));
  }
}

TEST_CASE("a NaN in linear's input stays in its row", "[linear]") {
  Samples samples(37);
  Array spoiled = samples.array({6, 10});
  spoiled.values[20] = NAN;
  const auto x = twin(spoiled), weight = samples.weight({7, 10});
  CHECK(agrees(es::linear(x.tensor, weight.tensor), oracle::linear(x.plain, weight.plain)));
}

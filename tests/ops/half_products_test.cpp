// Products whose operands are both in a half type, which a GPU gives to its tensor cores.
#include <cmath>

#include "support/testing.hpp"

namespace {

/// A prologue's value as it is multiplied: tensor cores take it in their own type.
Array as_multiplied(const Array& x) {
  const Array computed = rounded(x, es::float32);
  return es::default_device().is_cuda() ? rounded(computed, es::float16) : computed;
}

}  // namespace

TEST_CASE("a half prologue leaves nothing of an absent neighbour", "[conv][portable]") {
  Samples samples(140);
  const Cloud cloud = samples.cloud({150, 0, 40});
  // Row 0 is what a GPU's prologue reads in place of an absent row, and a row's last columns are
  // what it reads in place of padding.
  Array values = samples.array({190, 24});
  values.values[0] = NAN;
  values.values[23] = INFINITY;
  const auto feats = twin(values, es::float16), scale = samples.dense({24}, es::float16);
  const auto weight = samples.weight({40, 3, 3, 3, 24}, es::float16);

  const es::SparseTensor x(feats.tensor, cloud.set);
  const auto y = es::subm_conv(x * scale.tensor + 1, weight.tensor);
  const Array input = as_multiplied(feats.plain * scale.plain + 1);
  CHECK(agrees(y, oracle::subm_conv(cloud.voxels, input, weight.plain), nearly(es::float16)));
  CHECK(warm_launches(y) == 1);
}

TEST_CASE("a norm over 256 channels stays in a half product", "[conv][portable]") {
  Samples samples(141);
  const Cloud cloud = samples.cloud({70, 20});
  const auto x = samples.sparse(cloud, {64}, es::float16);
  const auto weight = samples.weight({256, 3, 3, 3, 64}, es::float16);
  const auto y = es::layer_norm(es::subm_conv(x.tensor, weight.tensor));
  CHECK(agrees(y, oracle::layer_norm(oracle::subm_conv(cloud.voxels, x.plain, weight.plain)),
               nearly(es::float16)));
  CHECK(warm_launches(y) == 1);
}

TEST_CASE("a half linear with a norm in front", "[linear]") {
  Samples samples(142);
  const auto x = samples.dense({150, 72}, es::float16);
  const auto weight = samples.weight({264, 72}, es::float16);
  const auto y = es::linear(es::layer_norm(x.tensor), weight.tensor);
  // The norm's last bits in float32 can tip a term's rounding, by one part in 1024.
  CHECK(agrees(y, oracle::linear(as_multiplied(oracle::layer_norm(x.plain)), weight.plain),
               nearly(es::float16, 5e-4)));
  CHECK(warm_launches(y) == 1);
}

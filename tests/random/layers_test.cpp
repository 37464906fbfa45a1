// Products of random shapes. Each is a kernel of its own, so they are too many for every run.
#include <array>

#include "support/testing.hpp"

namespace {

void check_random_layer(int seed) {
  Samples samples(seed);
  const auto one_of = [&](const auto& choices) {
    return choices[samples.below(std::ssize(choices))];
  };
  const es::DType dtype = one_of(std::array{es::float32, es::float16, es::bfloat16});
  const es::Int3 k = one_of(std::array<es::Int3, 5>{1, 3, 3, {2, 1, 3}, {5, 3, 3}});
  const std::int64_t groups = one_of(std::array{1, 1, 1, 1, 2, 3, 8, 37, 136, 300});
  const auto width = [&] {
    if (groups > 8 && samples.below(4) > 0) return groups;  // Mostly depthwise.
    const std::int64_t step = groups > 8 ? 1 : one_of(std::array{1, 2, 8, 32});
    return groups * step * (1 + samples.below(std::max<std::int64_t>(320 / groups / step, 1)));
  };
  const std::int64_t in = width(), out = width();
  const bool prologue = samples.below(2) == 0, norm = samples.below(2) == 0 && out > 2;
  CAPTURE(seed, dtype, k, groups, in, out, prologue, norm);

  const Cloud cloud = samples.cloud({1 + samples.below(150), samples.below(40) + 1});
  const auto x = samples.sparse(cloud, {in}, dtype);
  const auto weight = samples.weight({out, k.x, k.y, k.z, in / groups}, dtype);
  es::Lazy<es::SparseTensor> y = x.tensor;
  y = es::subm_conv(prologue ? -y : y, weight.tensor);
  Array want = oracle::subm_conv(cloud.voxels, prologue ? x.plain * -1 : x.plain, weight.plain);
  if (norm) {
    y = es::layer_norm(y);
    want = oracle::layer_norm(want);
  }
  // A norm that is cut off reads rounded values.
  const bool rounds = dtype != es::float32 && warm_launches(y) > 1;
  CHECK(agrees(y, want, nearly(dtype, rounds ? 1e-2 : 1e-5)));
}

}  // namespace

TEST_CASE("many random layers", "[.][soak]") {
  for (int seed = 0; seed < 100; ++seed) check_random_layer(seed);
}

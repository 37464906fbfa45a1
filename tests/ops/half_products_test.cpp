// Products whose operands are both in a half type, which a GPU gives to its tensor cores.
#include <bit>
#include <cmath>

#include "runtime/devices.hpp"
#include "support/gradients.hpp"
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

TEST_CASE("float32 products use TF32 only where it is allowed", "[conv][portable]") {
  struct Allowing {
    Allowing() { es::config::set_allow_tf32(true); }
    Allowing(const Allowing&) = delete;
    ~Allowing() { es::config::set_allow_tf32(false); }
  };
  const bool rounds =
      es::detail::runtime::backend(es::default_device()).target().architecture >= 80;
  const auto as_tf32 = [&](const Array& x) {
    const auto round = [](double v) {
      return std::bit_cast<float>((std::bit_cast<std::uint32_t>(float(v)) + 0x1000) & ~0x1fffU);
    };
    return rounds ? oracle::map(round, x) : x;
  };
  Samples samples(143);
  const Cloud cloud = samples.cloud({150, 40});
  auto x = samples.sparse(cloud, {36});
  auto weight = samples.weight({72, 3, 3, 3, 36});
  const Array exact = oracle::subm_conv(cloud.voxels, x.plain, weight.plain);
  CHECK(agrees(es::subm_conv(x.tensor, weight.tensor), exact));
  {
    const Allowing allowing;
    CHECK(agrees(es::subm_conv(x.tensor, weight.tensor),
                 oracle::subm_conv(cloud.voxels, as_tf32(x.plain), as_tf32(weight.plain))));
    const auto program = [&](Samples& drawn) -> std::vector<Outcome> {
      const auto input = drawn.sparse(cloud, {36});
      const auto kernel = drawn.weight({72, 3, 3, 3, 36});
      return {{es::subm_conv(input.tensor, kernel.tensor),
               oracle::subm_conv(cloud.voxels, input.plain, kernel.plain)}};
    };
    CHECK(gradients_agree(program, 1e-3));
  }
  CHECK(agrees(es::subm_conv(x.tensor, weight.tensor), exact));
}

TEST_CASE("explain says when mixed dtypes keep a product off the tensor cores", "[linear]") {
  Samples samples(144);
  const es::Tensor x = samples.dense({4, 16}, es::float16).tensor,
                   weight = samples.weight({16, 16}).tensor;
  const auto remarks = [](const std::string& text) {
    return text.find("no tensor cores") != std::string::npos;
  };
  CHECK(remarks(es::explain(es::linear(x, weight))) == es::default_device().is_cuda());
  CHECK(!remarks(es::explain(es::linear(x, weight.half()))));
}

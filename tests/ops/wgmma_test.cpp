// Shapes that exercise the pipelines of the sm_90 templates. The suites that set ESPALIER_MMA=wgmma
// run them on those templates, and check that they did.
#include <cmath>

#include "oracle/attention.hpp"
#include "runtime/devices.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace {

/// Whether the statement uses that template exactly if the device has chosen wgmma.
template <es::Expression E>
bool uses_if_chosen(const E& statement, const std::string& kernel_template) {
  const bool chosen = es::detail::runtime::backend(es::default_device()).target().wgmma;
  return (es::source(statement).find(kernel_template + "<Statement") != std::string::npos) ==
         chosen;
}

}  // namespace

TEST_CASE("a linear layer in which each block takes several tiles", "[.][wgmma]") {
  // Tiles are 128 by 128, so there are 34 by 13 of them for 132 blocks, and the last patch is
  // short.
  Samples samples(150);
  const auto x = samples.whole({4300, 24}, es::bfloat16),
             weight = samples.whole({1608, 24}, es::bfloat16);
  const auto y = es::linear(x.tensor, weight.tensor);
  CHECK(uses_if_chosen(y, "Sm90GatherGemm"));
  CHECK(agrees(y, oracle::linear(x.plain, weight.plain), exactly(es::bfloat16)));
}

TEST_CASE("a convolution in which each block takes tiles with different taps", "[.][wgmma]") {
  Samples samples(151);
  const Cloud cloud(samples.voxels({20000, 0, 9000}, 100));
  const auto x = samples.sparse(cloud, {8}, es::float16);
  const auto weight = samples.weight({72, 3, 3, 1, 8}, es::float16);
  const auto y = es::subm_conv(x.tensor, weight.tensor);
  CHECK(uses_if_chosen(y, "Sm90GatherGemm"));
  CHECK(agrees(y, oracle::subm_conv(cloud.voxels, x.plain, weight.plain), nearly(es::float16)));
}

TEST_CASE("half convolutions of each width, with more taps than a round", "[.][wgmma]") {
  Samples samples(152);
  const Cloud cloud = samples.cloud({150, 1, 60});
  for (const auto& [in, out, side] : {std::array{5, 67, 5},
                                      {72, 3, 3},
                                      {96, 64, 3},
                                      {136, 100, 3},
                                      {128, 200, 3},
                                      {64, 520, 1}}) {
    INFO(in << " to " << out);
    const auto x = samples.sparse(cloud, {in}, es::float16);
    const auto weight = samples.weight({out, side, side, side, in}, es::float16);
    const Array want =
        oracle::subm_conv(cloud.voxels, oracle::map(oracle::relu, x.plain), weight.plain);
    const auto y = es::subm_conv(es::relu(x.tensor), weight.tensor);
    CHECK(uses_if_chosen(y, "Sm90GatherGemm"));
    CHECK(agrees(y, want, nearly(es::float16)));
    if (out == 200)
      CHECK(agrees(es::fused(es::layer_norm(y)), oracle::layer_norm(want), nearly(es::float16)));
  }
}

TEST_CASE("half weights' gradients that wrap the ring", "[.][wgmma]") {
  const Cloud cloud = Samples(153).cloud({700, 0, 90});
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.sparse(cloud, {40}, es::float16);
    const auto weight = samples.weight({72, 3, 1, 3, 40}, es::float16);
    const auto rows = samples.dense({2500, 132}, es::float16),
               wide = samples.weight({136, 132}, es::float16);
    return {{es::subm_conv(x.tensor, weight.tensor),
             oracle::subm_conv(cloud.voxels, x.plain, weight.plain)},
            {es::linear(rows.tensor, wide.tensor), oracle::linear(rows.plain, wide.plain)}};
  };
  CHECK(gradients_agree(program, 1e-3));
}

TEST_CASE("attention over more tiles of keys than the ring holds", "[.][wgmma]") {
  Samples samples(154);
  const oracle::Sizes lengths{530, 0, 128, 1, 257};
  const Cloud cloud = samples.cloud(lengths);
  const oracle::Labels items = oracle::item_labels(lengths);
  for (const bool causal : {false, true}) {
    const es::DType dtype = causal ? es::bfloat16 : es::float16;
    const std::int64_t size = causal ? 72 : 128;
    const auto q = samples.sparse(cloud, {2, size}, dtype),
               k = samples.sparse(cloud, {2, size}, dtype);
    const auto v = samples.sparse(cloud, {2, size}, dtype);
    const auto y = es::attention(es::rms_norm(q.tensor), k.tensor, v.tensor, {.causal = causal});
    CHECK(uses_if_chosen(y, "Sm90Attention"));
    CHECK(agrees(
        y, oracle::attention(oracle::rms_norm(q.plain), k.plain, v.plain, items, items, causal),
        nearly(dtype, causal ? 3e-2 : 4e-3)));
  }
}

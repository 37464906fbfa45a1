// How a GPU runs a product: on which cores, and in how many blocks. These tests need the stand-in
// driver, which can tell.
#include "oracle/compression.hpp"
#include "standin/standin.h"
#include "support/testing.hpp"

namespace {

const Standin& standin() {
  REQUIRE(es::default_device().is_cuda());
  const Standin* driver = standin_find();
  REQUIRE(driver != nullptr);
  return *driver;
}

/// The one launch of a warm statement.
template <class Expression>
StandinLaunch launch_of(const Expression& statement) {
  es::eval(statement);
  standin().reset();
  es::eval(statement);
  REQUIRE(standin().launch_count() == 1);
  return *standin().launch(0);
}

struct Layer {
  Samples samples{150};
  Twin<es::Tensor> weight = samples.weight({32, 3, 3, 3, 32}, es::float16);
  Twin<es::Tensor> bias = samples.dense({32}, es::float16);

  /// Checks the layer on `cloud`, and returns its statement.
  es::Lazy<es::SparseTensor> on(const Cloud& cloud) {
    const auto x = samples.sparse(cloud, {32}, es::float16);
    const auto y = es::subm_conv(x.tensor, weight.tensor, bias.tensor);
    CHECK(agrees(y, oracle::subm_conv(cloud.voxels, x.plain, weight.plain) + bias.plain,
                 nearly(es::float16)));
    return y;
  }
};

}  // namespace

TEST_CASE_METHOD(Layer, "tensor cores skip the taps that a fragment lacks", "[.][standin]") {
  // These voxels have no neighbours, so one tap of 27 is left, and 10 fragments of 16 rows.
  oracle::Voxels apart;
  for (int x = 0; x < 150; ++x) apart.push_back({0, 2 * x, 0, 0});
  CHECK(launch_of(on(Cloud(apart))).mma_multiply_adds == 160 * 32 * 32);
}

TEST_CASE("operands of two dtypes keep off the tensor cores", "[.][standin]") {
  Samples samples(151);
  const auto x = samples.dense({6, 10}, es::float16), weight = samples.weight({7, 10});
  CHECK(launch_of(es::linear(x.tensor, weight.tensor)).mma_operations == 0);
}

TEST_CASE("a 2:4 weight halves the tensor cores' work", "[.][standin]") {
  Samples samples(153);
  const auto x = samples.dense({256, 128}, es::float16);
  const auto weight = twin(oracle::prune_fours(samples.weight({128, 128}).plain), es::float16);
  const auto y = es::linear(x.tensor, es::to_sparse_semi_structured(weight.tensor));
  CHECK(agrees(y, oracle::linear(x.plain, weight.plain), nearly(es::float16)));
  const StandinLaunch launch = launch_of(y);
  CHECK(launch.mma_multiply_adds == 256 * 128 * 128 / 2);
  CHECK(launch.shared_conflicts == 0);
}

TEST_CASE("int8 goes to the tensor cores, without conflicts", "[.][standin]") {
  Samples samples(154);
  const auto x = samples.sparse(samples.cloud({300}), {128}, es::uint8);
  const es::QuantizedTensor weight(samples.dense({128, 3, 3, 3, 128}, es::int8).tensor, {});
  const es::QuantizedSparseTensor shifted(x.tensor, {1, 3, es::quint8});
  const StandinLaunch launch =
      launch_of(es::quantize(es::subm_conv(shifted, weight), es::QParams()).int_repr());
  CHECK(launch.mma_operations > 0);
  CHECK(launch.mma_multiply_adds == launch.mma_operations * 16 * 8 * 32);
  CHECK(launch.shared_conflicts == 0);
}

TEST_CASE("wide groups do only their own work", "[.][standin]") {
  Samples samples(152);
  const auto x = samples.sparse(samples.cloud({1}), {64}, es::float16);
  const auto weight = samples.weight({288, 3, 3, 3, 32}, es::float16);
  // One fragment and one tap, with each group's 144 outputs padded to two column blocks of 96.
  CHECK(launch_of(es::subm_conv(x.tensor, weight.tensor)).mma_multiply_adds == 16 * 32 * 384);
}

TEST_CASE_METHOD(Layer, "blocks share a tile only when there are few rows", "[.][standin]") {
  const StandinLaunch few = launch_of(on(samples.cloud({100})));
  CHECK(few.grid[0] > 1);
  CHECK(few.atomics.bytes == few.grid[0] * sizeof(int));

  CHECK(launch_of(on(Cloud(samples.voxels({15000}, 80)))).atomics.bytes == 0);
}

TEST_CASE("a shared tile has the same bits whichever block is last", "[.][standin]") {
  // float32 results show an order of addition that rounding to a half type would hide.
  Samples samples(153);
  const auto x = samples.sparse(samples.cloud({200}), {64});
  const auto weight = samples.weight({64, 3, 3, 3, 64}), bias = samples.dense({64});
  const auto y = es::subm_conv(x.tensor, weight.tensor, bias.tensor);
  REQUIRE(launch_of(y).grid[0] >= 2 * 3);  // Two shares would add alike in either order.

  const es::Tensor first = y.feats();
  for (const std::uint64_t seed : {0, 2, 3, 1}) {
    standin().shuffle(seed);
    CHECK(same_bits(first, y.feats()));
  }
}

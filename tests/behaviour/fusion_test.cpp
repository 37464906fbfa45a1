// How many kernels a statement becomes.
#include "support/testing.hpp"

namespace {

struct Block {
  Samples samples{70};
  Cloud cloud = samples.cloud({60, 0, 35});
  es::SparseTensor x = samples.sparse(cloud, {19}).tensor;
  es::Tensor gate = samples.dense({3, 19}).tensor;
  es::Tensor bias = samples.dense({19}).tensor;
  es::Tensor weight = samples.weight({19, 3, 3, 3, 19}).tensor;
  es::Tensor matrix = samples.weight({19, 19}).tensor;
};

}  // namespace

TEST_CASE_METHOD(Block, "a statement on rows is one kernel, with the bits of its parts",
                 "[fusion]") {
  const auto fused = x + es::silu(es::layer_norm(x) * gate + bias);
  CHECK(warm_launches(fused) == 1);

  es::SparseTensor stepwise = es::layer_norm(x);
  stepwise *= gate;
  stepwise += bias;
  stepwise = es::silu(stepwise);
  stepwise = x + stepwise;
  CHECK(same_bits(fused.feats(), stepwise.feats()));
}

TEST_CASE_METHOD(Block, "a conv and its epilogue are one kernel, with the bits of their parts",
                 "[fusion]") {
  const auto fused = x + gate * es::silu(es::layer_norm(es::subm_conv(x, weight, bias)));
  CHECK(warm_launches(fused) == 1);

  const es::SparseTensor conv = es::subm_conv(x, weight, bias);
  CHECK(same_bits(fused.feats(), (x + gate * es::silu(es::layer_norm(conv))).feats()));
}

TEST_CASE_METHOD(Block, "a linear and its epilogue are one kernel", "[fusion]") {
  CHECK(warm_launches(x + es::gelu(es::linear(x, matrix, bias))) == 1);
}

TEST_CASE_METHOD(Block, "several outputs share a kernel", "[fusion]") {
  const auto conv = es::subm_conv(x, weight, bias);
  CHECK(warm_launches(conv, es::relu(conv), (conv * gate).half()) == 1);
}

TEST_CASE_METHOD(Block, "equal subtrees merge, though written twice", "[fusion]") {
  const auto named = es::subm_conv(x * 2, weight);
  const auto repeated = es::subm_conv(x * 2, weight) * es::relu(es::subm_conv(x * 2, weight));
  CHECK(warm_launches(repeated) == warm_launches(named * es::relu(named)));
  CHECK(es::source(repeated) == es::source(named * es::relu(named)));
}

TEST_CASE("subtrees that differ only in a number do not merge", "[fusion]") {
  const auto x = Samples(71).dense({5, 4});
  // The same program comes first with equal numbers, so a plan that merged them must not be reused.
  for (const double other : {2.0, 3.0}) {
    CHECK(agrees(es::tanh(x.tensor * 2.0) + es::tanh(x.tensor * other),
                 map(oracle::tanh, x.plain * 2) + map(oracle::tanh, x.plain * other)));
  }
}

TEST_CASE("a plan for one operand used twice is not reused for two", "[fusion]") {
  Samples samples(72);
  const auto x = samples.dense({5, 4}), y = samples.dense({5, 4});
  CHECK(agrees(x.tensor * x.tensor, x.plain * x.plain));
  CHECK(agrees(x.tensor * y.tensor, x.plain * y.plain));
}

TEST_CASE_METHOD(Block, "a costly prologue is stored, and explain says so", "[fusion]") {
  const auto y = es::subm_conv(es::silu(es::layer_norm(x)), weight, bias);
  CHECK(warm_launches(y) == 2);
  CHECK(
      mentions(es::explain(y), {"subm_conv", "layer_norm", "silu", "cheaper_to_store: 27 reads"}));
  CHECK_THAT(es::explain(es::silu(es::subm_conv(x, weight))), !says(";"));
}

TEST_CASE_METHOD(Block, "a kernel has at most one conv", "[fusion]") {
  const auto y = es::subm_conv(es::subm_conv(x, weight, bias), weight, bias);
  CHECK(warm_launches(y) == 2);
  CHECK_THAT(es::explain(y), says("reads_other_rows"));
}

TEST_CASE_METHOD(Block, "fusion sees through Lazy", "[fusion]") {
  es::Lazy<es::SparseTensor> erased = es::layer_norm(x);
  erased = erased * gate;
  erased = x + es::silu(erased + bias);
  CHECK(warm_launches(erased) == 1);
  CHECK(es::source(erased) == es::source(x + es::silu(es::layer_norm(x) * gate + bias)));
}

TEST_CASE_METHOD(Block, "a tensor is already evaluated", "[fusion]") {
  CHECK(warm_launches(x) == 0);
  CHECK(warm_launches(x.feats()) == 0);
  CHECK(warm_launches(x.float32()) == 0);
}

TEST_CASE_METHOD(Block, "explain and source run nothing", "[fusion]") {
  const auto y = es::tanh(es::subm_conv(x, weight)) * 0.8125f;
  const es::Stats work = work_of([&] {
    CHECK(mentions(es::explain(y), {"subm_conv", "tanh"}));
    CHECK(mentions(es::source(y, es::Device::cuda()), {"__global__", "tanh"}));
    CHECK_THAT(es::source(y, es::Device::cpu()), says("tanh") && !says("__global__"));
    CHECK_THAT(es::source(y), !says("8125"));
  });
  CHECK(work.launches == 0);
  CHECK(work.compiles == 0);
}

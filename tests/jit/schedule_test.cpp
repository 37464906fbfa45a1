// The scheduler's rule, on graphs that are never run, for a CPU and for a GPU.
#include "schedule/schedule.hpp"

#include "support/testing.hpp"

namespace {

namespace ir = es::detail::ir;
using es::detail::codegen::Fusion;
using es::detail::templates::Target;
using Why = es::detail::codegen::Reason::Kind;

constexpr Target kCpu{.lanes = 16, .registers = 32}, kGpu = es::detail::templates::kCudaTarget;

template <class Statement>
std::vector<Fusion> kernels_of(const Statement& statement, const Target& target) {
  const es::detail::Value root = es::detail::lowered(statement).value;
  const ir::Request request{root.get(), root->size, 1};
  return es::detail::schedule::make_fusions({{&request, 1}, std::pmr::new_delete_resource()},
                                            target);
}

/// The reason for the one value that a statement of two kernels stores between them.
template <class Statement>
es::detail::codegen::Reason reason_in(const Statement& statement, const Target& target) {
  const std::vector<Fusion> kernels = kernels_of(statement, target);
  REQUIRE(kernels.size() == 2);
  REQUIRE(kernels.front().results.size() == 1);
  return kernels.front().results.front().reason;
}

struct Operands {
  Samples samples{1};
  Cloud cloud = samples.cloud({30});

  es::SparseTensor rows(std::int64_t width) { return samples.sparse(cloud, {width}).tensor; }
  static es::Tensor weight(const es::Shape& shape, es::DType dtype = es::float32) {
    return es::zeros(shape, {dtype, es::default_device()});
  }
};

}  // namespace

TEST_CASE_METHOD(Operands, "an anchor's result is stored if other rows read it", "[host]") {
  const es::Tensor w = weight({8, 3, 3, 3, 8});
  for (const Target& target : {kCpu, kGpu}) {
    const auto twice = es::subm_conv(es::relu(es::subm_conv(rows(8), w)), w);
    CHECK(reason_in(twice, target).kind == Why::reads_other_rows);
  }
}

TEST_CASE_METHOD(Operands, "a row is stored if it does not fit on chip", "[host]") {
  const auto normed = [&](int width) {
    return es::layer_norm(es::linear(rows(8), weight({width, 8})));
  };
  CHECK(kernels_of(normed(256), kGpu).size() == 1);
  CHECK(kernels_of(normed(264), kCpu).size() == 1);
  const auto [why, detail] = reason_in(normed(264), kGpu);
  CHECK(why == Why::does_not_fit);
  CHECK(mentions(detail, {"264", "256"}));

  const auto before = es::linear(es::layer_norm(rows(136)), weight({8, 136}));
  CHECK(reason_in(before, kGpu).kind == Why::does_not_fit);
}

TEST_CASE_METHOD(Operands, "a prologue is stored if that is cheaper than its reads", "[host]") {
  const es::SparseTensor x = rows(8);
  for (const Target& target : {kCpu, kGpu}) {
    CHECK(kernels_of(es::subm_conv(es::relu(x), weight({8, 7, 7, 7, 8})), target).size() == 1);
    CHECK(kernels_of(es::conv(es::silu(x), weight({8, 2, 1, 1, 8})), target).size() == 1);
    const auto [why, detail] =
        reason_in(es::subm_conv(es::silu(x), weight({8, 7, 7, 7, 8})), target);
    CHECK(why == Why::cheaper_to_store);
    CHECK_THAT(detail, says("343 reads"));
  }
}

TEST_CASE_METHOD(Operands, "a computed weight must be stored", "[host]") {
  for (const Target& target : {kCpu, kGpu}) {
    CHECK(reason_in(es::linear(rows(8), weight({8, 8}) * 2), target).kind == Why::must_be_stored);
  }
}

TEST_CASE_METHOD(Operands, "templates chain two GEMMs, or say why not", "[host]") {
  const auto mlp = [&](int width, int hidden) {
    const es::SparseTensor x = rows(width).half();
    return es::linear(es::silu(es::linear(x, weight({hidden, width}, es::float16))),
                      weight({width, hidden}, es::float16));
  };
  for (const Target& target : {kCpu, kGpu}) {
    const std::vector<Fusion> kernels = kernels_of(mlp(64, 256), target);
    REQUIRE(kernels.size() == 1);
    CHECK(kernels.front().chained_gemms.size() == 1);
  }
  CHECK(mentions(reason_in(mlp(64, 1024), kGpu).detail, {"1024", "512"}));
  CHECK(mentions(reason_in(mlp(512, 1024), kCpu).detail, {"524288", "262144"}));
}

TEST_CASE("a sum of a thousand tensors takes few kernels", "[elementwise]") {
  LazyDense total = upload(Array::vector({0, 0}));
  for (int i = 1; i < 1000; ++i) total = total + upload(Array::vector({1, double(i)}));
  for (const Target& target : {kCpu, kGpu}) CHECK(kernels_of(total, target).size() <= 16);
  CHECK(total.to_vector<int>() == std::vector{999, 499500});
}

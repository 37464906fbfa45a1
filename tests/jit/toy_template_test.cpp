// A whole kernel template in one file: a linear layer of 13 inputs and one output, as a plain loop.
#include "cuda/nvrtc.hpp"
#include "runtime/devices.hpp"
#include "support/testing.hpp"
#include "templates/emit.hpp"
#include "templates/hooks.hpp"

namespace {

namespace templates = es::detail::templates;
using templates::KernelContext;
using templates::KernelSpec;
using templates::Tiling;

/// An argument may be any struct. This one passes a buffer and a number.
struct Weights {
  const void* data;
  std::int64_t count;
};

constexpr templates::ArgumentKind kWeights{
    "weights", "Weights",
    [](templates::Launch& launch, const templates::Node& node, const templates::Binding& at) {
      return Weights{launch.reads(&launch.input(at.index)), node.operands[1]->size};
    }};

constexpr const char* kDeviceSource = R"(
template <class Statement, int Rows>
struct Dot {
  static constexpr int kThreads = Rows;

  template <class Args>
  ES_FN static void row(const Args& a, i64 r) {
    if (r >= a.rows) return;
    const Weights weights = Statement::weights(a);
    float sum = 0;
    for (i64 i = 0; i < weights.count; ++i) sum += Statement::source(a)[r * 13 + i] * weights.data[i];
#ifdef __CUDACC__
    Statement::epilogue(a, r, ThreadGroup<1>{}, &sum);
  }
  template <class Args>
  ES_FN static void run(const Args& a) { row(a, i64(blockIdx.x) * Rows + threadIdx.x); }
#else
    Statement::epilogue(a, r, ThreadGroup{}, &sum);
  }
  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void*) {
    for (int i = 0; i < Rows; ++i) row(a, block * Rows + i);
  }
#endif
};
)";

struct Dot final : templates::KernelTemplate {
  bool for_hopper = false;

  bool matches(const KernelSpec& spec) const override {
    const auto* gemm = spec.anchor<templates::GatherGemm>();
    return gemm != nullptr && gemm->dense() && gemm->source_width == 13 && gemm->width == 1 &&
           spec.program.node(spec.fusion.anchor).label == "toy_dot";
  }
  templates::OperandUse operand(const KernelSpec&, int) const override {
    return {.must_be_stored = "the toy has no prologue"};
  }
  templates::ResultUse result(const KernelSpec&) const override { return {.width = 1}; }

  std::vector<Tiling> tilings(const KernelSpec&, KernelContext&) const override {
    return {
        {.shape = {.rows = 64, .threads = 64}, .parameters = "64", .costs = {2, 2, 2}},
        {.shape = {.rows = 32, .threads = 32, .cluster = for_hopper ? 2 : 1}, .parameters = "32"}};
  }

  templates::KernelText write(const KernelSpec& spec, const Tiling&,
                              KernelContext& code) const override {
    const std::string source = code.arguments.use(templates::args::input, spec.operand(0));
    const std::string weights = code.arguments.use(kWeights, spec.fusion.anchor, spec.operand(1));
    return {"Dot",
            spec.target.cuda ? "cuda/rows.cuh" : "cpu/rows.hpp",
            fmt::format("  ES_FN static const float* source(const Args& a) {{ return {}; }}\n"
                        "  ES_FN static Weights weights(const Args& a) {{ return {}; }}\n{}",
                        source, weights,
                        templates::epilogue_member(code, templates::Hook::Extent::row)),
            kDeviceSource,
            "struct Weights { const float* data; i64 count; };\n",
            for_hopper};
  }
};

Dot& toy() {
  static Dot* const dot = [] {
    auto* made = new Dot;
    for (const bool cuda : {false, true}) templates::add_template(*made, cuda);
    return made;
  }();
  return *dot;
}

/// The label keeps the toy from other tests' statements.
LazyDense toy_dot(const LazyDense& x, const es::Tensor& weight) {
  const std::int64_t rows = x.shape()[0];
  const es::detail::Value product =
      es::detail::ir::gather_gemm(es::detail::lowered(x).value, es::detail::lowered(weight).value,
                                  rows, es::float32, {nullptr, 1, 13}, "toy_dot");
  return LazyDense(es::detail::make_term({.shape = {rows, 1}, .device = x.device()}, product));
}

}  // namespace

TEST_CASE("a kernel template is added by one file", "[linear]") {
  toy();
  Samples samples(1);
  const auto x = twin(samples.array({70, 13})), weight = twin(samples.array({1, 13}));
  const auto y = toy_dot(x.tensor * 2, weight.tensor) + 3;
  CHECK(mentions(es::explain(y), {"2 kernels", "must_be_stored: the toy has no prologue"}));
  CHECK_THAT(es::source(y), says("Dot<Statement, 32>"));
  CHECK(agrees(y, oracle::linear(x.plain * 2, weight.plain) + 3, nearly(es::float32, 1e-5)));
}

TEST_CASE("a kernel template can ask for clusters and for sm_90a", "[.][cuda]") {
  const es::Tensor x = es::ones({70, 13}, es::default_device());
  const es::detail::Value root = es::detail::lowered(toy_dot(x, x[es::Slice{0, 1}])).value;
  const templates::Request request{root.get(), 70, 1};
  const templates::Program program({&request, 1}, std::pmr::new_delete_resource());
  const templates::Fusion fusion{
      .results = {{2, 1, {}}}, .computed = {2}, .loaded = {0, 1}, .anchor = 2};
  toy().for_hopper = true;
  const templates::EmittedKernel kernel = emit(program, fusion, templates::kCudaTarget);
  toy().for_hopper = false;

  CHECK(kernel.tiling.shape.blocks(70) == 4);
  const std::string ptx = es::detail::cuda::Nvrtc(99)
                              .compile(es::detail::backend::assemble({kernel.source}),
                                       kernel.source.name, 90, kernel.source.architecture_specific)
                              .ptx;
  CHECK(mentions(ptx, {".target sm_90a", ".reqnctapercluster 2"}));
}

// Two linear layers in one GPU kernel, with the hidden layer in registers:
// kernels/cuda/fused_mlp.cuh.
#include "templates/cuda_gemm.hpp"
#include "templates/reach.hpp"

namespace espalier::detail::templates {
namespace {

class CudaFusedMlp final : public CudaGemmTemplate {
  static constexpr i64 kRows = 128, kLanes = 8;
  /// A warp's rows of the source and of the result are all in its registers.
  static constexpr i64 kWidestEnd = 128;
  /// One block does the whole hidden layer, however few the rows are.
  static constexpr i64 kWidestHidden = 512;

  bool matches(const KernelSpec& spec) const override { return !spec.fusion.chained_gemms.empty(); }

  // The kernel never has a whole row of the hidden layer. So only elementwise ops may lie between
  // the two GEMMs, and nothing else may read the hidden layer.
  Chained chain(const Chain& chain) const override {
    const auto& [program, first, target] = chain.producer;
    const GatherGemm *up = chain.producer.anchor<GatherGemm>(),
                     *down = chain.consumer.anchor<GatherGemm>();
    if (up == nullptr || down == nullptr || !up->dense() || matches(chain.producer) ||
        !chain.exclusive || first.results.size() > 1 ||
        chain.consumer.operand(0) != first.results.front().step || needs_whole_rows(chain.producer))
      return {};
    if (const Reach reach = reach_of(chain); !reach.feeds_own_rows() || reach.in_epilogue)
      return {};

    Fusion both = chain.both;
    both.chained_gemms = {chain.consumer.fusion.anchor};
    const DType operands = operand_type(program, first.anchor, target);
    // Lanes divide the width, so this asks for all three widths in whole vectors.
    const int lanes = KernelContext{program, both, style_of(target)}.lanes(up->source_width |
                                                                           up->width | down->width);
    if (target.architecture < 80 || size_of(operands) != 2 || lanes != kLanes ||
        operands != operand_type(program, both.chained_gemms.front(), target) ||
        up->semi_structured || down->semi_structured) {
      return {};
    }
    if (std::max(up->source_width, down->width) <= kWidestEnd && up->width <= kWidestHidden)
      return {both};
    return {
        {},
        format("an MLP of {}, {} and {} channels exceeds the limits of {}, {} and {}",
               up->source_width, up->width, down->width, kWidestEnd, kWidestHidden, kWidestEnd)};
  }

  static const GatherGemm& second_gemm(const KernelSpec& spec) {
    return *spec.program.node(spec.fusion.chained_gemms.front()).as<GatherGemm>();
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const i64 in = spec.anchor<GatherGemm>()->source_width, out = second_gemm(spec).width;
    const DType operands = operand_type(spec.program, spec.fusion.anchor, spec.target);
    // A second fragment of rows halves the reads of shared memory, if the registers can hold it.
    const i64 fragments = in / 2 + out <= 96 ? 2 : 1;
    const std::size_t bytes = kernels::FusedMlpLayout(kRows, in, out).bytes;
    return {{{kRows, 1, int(2 * kRows / fragments), bytes},
             parameters(type_name(operands), kRows, fragments, ceil_pow2(out / kLanes)),
             {kernels::kSlab, round_up(in, kernels::kSlab), 1, operands}}};
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    const int second = spec.fusion.chained_gemms.front();
    const i64 in = spec.anchor<GatherGemm>()->source_width;
    const i64 hidden = second_gemm(spec).source_width, out = second_gemm(spec).width;
    const std::string up = code.weight(spec.fusion.anchor, tiling.packing);
    const std::string down =
        code.weight(second, {out, round_up(hidden, kernels::kSlab), 1, tiling.packing.dtype});
    const std::string prologue = prologue_member(code, spec.operand(0), in, Hook::Extent::row);
    Hook activation(code, Hook::Extent::window);
    activation.stage(spec.program.steps[second].operands[0], hidden);
    return {"FusedMlp", "cuda/fused_mlp.cuh",
            format(R"(  static constexpr int kIn = {in}, kHidden = {hidden}, kOut = {out};
  static constexpr bool kOrdered = false;
  ES_FN static Operands operands(const Args&) {{ return {{}}; }}
  ES_FN static const void* up(const Args& a) {{ return {up}; }}
  ES_FN static const void* down(const Args& a) {{ return {down}; }}
{prologue}  template <class Row, class Accumulators, class Sink>
  ES_FN static void activate(const Args& a, i64 r, const Row& row, Accumulators acc, Sink staged) {{
{activation}  }}
{epilogue})",
                   "in"_a = in, "hidden"_a = hidden, "out"_a = out, "up"_a = up, "down"_a = down,
                   "prologue"_a = prologue, "activation"_a = activation.text(),
                   "epilogue"_a = epilogue_member(code, Hook::Extent::row))};
  }
};

}  // namespace

const KernelTemplate& cuda_fused_mlp() { return *new CudaFusedMlp; }

}  // namespace espalier::detail::templates

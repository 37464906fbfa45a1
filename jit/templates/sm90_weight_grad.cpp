// A weight's gradient in half types on sm_90: kernels/cuda/sm90/weight_grad.cuh.
#include "kernels/cuda/shared_memory.hpp"
#include "templates/weight_grad.hpp"

namespace espalier::detail::templates {
namespace {

class Sm90WeightGrad final : public WeightGradTemplate {
 public:
  Sm90WeightGrad() : WeightGradTemplate(128) {}

 private:
  static constexpr int kRound = 2048, kBlockK = 64, kStages = 6;

  // With 64 outputs or fewer, one consumer would multiply only padding.
  bool matches(const KernelSpec& spec) const override {
    const WeightGrad* node = spec.anchor<WeightGrad>();
    return spec.target.wgmma && node != nullptr && multiplied_in(spec) != float32 &&
           node->gemm.width / node->gemm.groups > kernels::kWgmmaRows;
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const GatherGemm& gemm = spec.anchor<WeightGrad>()->gemm;
    const WeightGradTile tile{widest_tile_,
                              gemm.source_width / gemm.groups <= 64 ? 64 : widest_tile_, 1, 8};
    const kernels::Sm90WeightGradLayout layout(tile.outs, tile.ins, kBlockK, kStages, kRound);
    return {
        {{.column_blocks = tile.blocks(gemm),
          .threads = 3 * kernels::kWarpgroupThreads,
          .scratch_bytes = std::size_t(layout.bytes),
          .sole = true},
         parameters(tile.type(spec), type_name(multiplied_in(spec)), kRound, kBlockK, kStages)}};
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    return {.template_name = "Sm90WeightGrad",
            .file = "cuda/sm90/weight_grad.cuh",
            .members = members(spec, code),
            .architecture_specific = true};
  }
};

}  // namespace

const KernelTemplate& sm90_weight_grad() { return *new Sm90WeightGrad; }

}  // namespace espalier::detail::templates

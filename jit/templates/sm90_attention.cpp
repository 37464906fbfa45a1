// Attention's forward pass in half types on sm_90: kernels/cuda/sm90/attention.cuh.
#include "templates/cuda_heads.hpp"

namespace espalier::detail::templates {
namespace {

class Sm90Attention final : public CudaForwardAttentionTemplate {
  static constexpr int kTileKeys = 128, kStages = 2;

  // A window seldom fills 128 queries, and wider heads do not fit in the registers.
  bool matches(const KernelSpec& spec) const override {
    const Attend* node = spec.anchor<Attend>();
    return spec.target.wgmma && CudaForwardAttentionTemplate::matches(spec) && !node->windowed() &&
           !node->has_terms() && multiplied_in(spec) != float32 &&
           std::max(node->head_dim, node->width) <= 128;
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const Attend& node = *spec.anchor<Attend>();
    const kernels::Sm90AttentionLayout layout(node.head_dim, node.width, kTileKeys, kStages);
    LaunchShape shape =
        launch_of(spec, 2 * kernels::kWgmmaRows, 3 * kernels::kWarpgroupThreads / 32, layout.bytes);
    shape.sole = true;
    return {{shape, parameters(type_name(multiplied_in(spec)), kTileKeys, kStages)}};
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    KernelText text = text_of(spec, code, "Sm90Attention", "cuda/sm90/attention.cuh",
                              spec.anchor<Attend>()->width);
    text.architecture_specific = true;
    return text;
  }
};

}  // namespace

const KernelTemplate& sm90_attention() { return *new Sm90Attention; }

}  // namespace espalier::detail::templates

// Attention's two backward passes on a GPU: kernels/cuda/attention_gradients.cuh.
#include "templates/cuda_heads.hpp"

namespace espalier::detail::templates {
namespace {

class CudaAttentionGradients final : public CudaAttentionTemplate {
  bool matches(const KernelSpec& spec) const override {
    return spec.anchor<Attend>() && spec.anchor<Attend>()->pass != Attend::Pass::forward;
  }

  OperandUse operand(const KernelSpec& spec, int index) const override {
    OperandUse use = AttentionTemplate::operand(spec, index);
    if (index == 1 && !spec.anchor<Attend>()->windowed())
      use.must_be_stored = "attention copies it while it multiplies another tile";
    return use;
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const Attend& node = *spec.anchor<Attend>();
    const DType dtype = multiplied_in(spec);
    // Two blocks of this size fit an A100's multiprocessor.
    const i64 most_bytes = std::min(spec.target.shared_bytes, 80 << 10);
    const bool halves = dtype != float32, of_keys = node.pass == Attend::Pass::keys;

    // A thread has two sets of scores beside its accumulators, so it takes half as many rows as in
    // the forward pass.
    const i64 fragments = halves && !node.windowed() && node.packed_width() <= 128 ? 2 : 1;
    // Beyond this width the accumulators of both gradients would spill, so two warps share a row.
    const i64 partners = of_keys && node.packed_width() > 256 ? 2 : 1;
    i64 warps = 4, tile = 32, stages = 2;
    const auto rows = [&] { return warps * fragments * kernels::kFragmentRows; };
    const auto bytes = [&] {
      return kernels::AttentionGradientsLayout(size_of(dtype), node.packed_width(),
                                               node.result_width(), rows(), stages * tile, of_keys,
                                               warps)
          .bytes;
    };
    // To fit, give up what costs least first.
    const i64 least_tile = halves ? 16 : 8;
    while (bytes() > most_bytes) {
      (tile > 16           ? tile
       : warps > 2         ? warps
       : stages > 1        ? stages
       : tile > least_tile ? tile
                           : warps) /= 2;
    }
    return {
        {launch_of(spec, rows(), warps * partners, bytes()),
         parameters(pass_name(node), type_name(dtype), warps, fragments, tile, stages, partners)}};
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    return text_of(spec, code, "AttentionGradients", "cuda/attention_gradients.cuh",
                   spec.anchor<Attend>()->head_dim);
  }
};

}  // namespace

const KernelTemplate& cuda_attention_gradients() { return *new CudaAttentionGradients; }

}  // namespace espalier::detail::templates

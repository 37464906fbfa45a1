// Attention's forward pass on a GPU: kernels/cuda/attention.cuh.
#include "templates/cuda_heads.hpp"

namespace espalier::detail::templates {
namespace {

class CudaAttention final : public CudaForwardAttentionTemplate {
  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext& code) const override {
    // All architectures have this much, and the later ones then fit two or three blocks at once.
    constexpr i64 kSharedBytes = 64 << 10;
    const Attend& node = *spec.anchor<Attend>();
    const DType dtype = multiplied_in(spec);
    const auto operands = head_operands(spec);
    const bool copied = locator(spec, code, operands[1]) && locator(spec, code, operands[2]);

    // With two fragments of queries to a warp, each key that is read from shared memory is used
    // twice, which tensor cores need to stay busy. At 128 columns of accumulators, 64 keys then
    // take every register: that leaves none for a prologue, and from sm_100 ptxas needs a few more.
    const bool large =
        dtype != float32 && !node.windowed() && std::max(node.head_dim, node.width) <= 128;
    const bool roomy = node.width <= 64 || (copied && spec.target.architecture < 100);
    const i64 fragments = large ? 2 : 1;
    i64 warps = 4, keys = large && roomy ? 64 : 32;
    const auto rows = [&] { return warps * fragments * kernels::kFragmentRows; };
    const auto layout = [&] {
      return kernels::AttentionLayout(size_of(dtype), node.head_dim, node.width, rows(), keys,
                                      warps);
    };
    while (layout().values.end() > kSharedBytes) (keys > 16 ? keys : warps) /= 2;
    return {{launch_of(spec, rows(), warps, layout().bytes),
             parameters(type_name(dtype), warps, fragments, keys)}};
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    return text_of(spec, code, "Attention", "cuda/attention.cuh", spec.anchor<Attend>()->width);
  }
};

}  // namespace

const KernelTemplate& cuda_attention() { return *new CudaAttention; }

}  // namespace espalier::detail::templates

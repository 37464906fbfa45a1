// Attention's forward pass on a GPU: kernels/cuda/attention.cuh.
#include "templates/cuda_heads.hpp"
#include "templates/gpu_cost.hpp"

namespace espalier::detail::templates {
namespace {

class CudaAttention final : public CudaForwardAttentionTemplate {
  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext& code) const override {
    const Attend& node = *spec.anchor<Attend>();
    const DType dtype = multiplied_in(spec);
    const auto operands = head_operands(spec);
    const bool copied = locator(spec, code, operands[1]) && locator(spec, code, operands[2]);

    // With two fragments of queries to a warp, each key that is read from shared memory is used
    // twice, which tensor cores need to stay busy. At 128 columns of accumulators, 64 keys then
    // take every register: that leaves none for a prologue, and from sm_100 ptxas needs a few more.
    const bool large = dtype != float32 && !node.windowed() && !node.has_terms() &&
                       std::max(node.head_dim, node.width) <= 128;
    const bool roomy = node.width <= 64 || (copied && spec.target.architecture < 100);
    const i64 keys = large && roomy ? 64 : 32;
    // Few queries fill more of their last wave in blocks half as tall. The keys' tile is the same
    // in both, so the bits are too. That would not hold if keys were split, since a sequence splits
    // them only if one block has all its queries.
    if (large && node.splits_keys) return {tiling(spec, 2, keys)};
    std::vector<Tiling> tilings{tiling(spec, 1, keys)};
    if (large) tilings.push_back(tiling(spec, 2, keys));
    return tilings;
  }

  static Tiling tiling(const KernelSpec& spec, i64 fragments, i64 keys) {
    // All architectures have this much, and the later ones then fit two or three blocks at once.
    constexpr i64 kSharedBytes = 64 << 10;
    const Attend& node = *spec.anchor<Attend>();
    const DType dtype = multiplied_in(spec);
    i64 warps = 4;
    const auto rows = [&] { return warps * fragments * kernels::kFragmentRows; };
    const auto layout = [&] {
      return kernels::AttentionLayout(size_of(dtype), node.head_dim, node.width, rows(), keys,
                                      warps);
    };
    while (layout().values.end() > kSharedBytes) (keys > 16 ? keys : warps) /= 2;
    const LaunchShape shape = launch_of(spec, rows(), warps, layout().bytes);

    // The estimate is for one sequence that attends to itself.
    const auto cycles = [&](i64 length) {
      const auto elements = double(length * (node.head_dim + node.width));
      const double bytes = elements * double(size_of(dtype));
      const BlockWork work{
          .atom = MmaAtom::half,
          .multiply_adds = elements * double(rows()),
          .shared_bytes = bytes * double(warps + 1),
          .loaded_bytes = bytes,
          .waits = 3 + 0.5 * double(length) / double(keys),
          .resident = resident_blocks(spec.target, shape, rows() * (node.width + keys))};
      return launch_cycles(spec.target, work, node.heads * ceil_div(length, rows()));
    };
    return {.shape = shape,
            .parameters = parameters(type_name(dtype), warps, fragments, keys),
            .costs = mean_costs(cycles)};
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    return text_of(spec, code, "Attention", "cuda/attention.cuh", spec.anchor<Attend>()->width);
  }
};

}  // namespace

const KernelTemplate& cuda_attention() { return *new CudaAttention; }

}  // namespace espalier::detail::templates

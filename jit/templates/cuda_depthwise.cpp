// Depthwise convolutions on a GPU: kernels/cuda/depthwise.cuh. A thread group takes four rows.
#include "templates/cuda_gemm.hpp"

namespace espalier::detail::templates {
namespace {

class CudaDepthwise final : public CudaGemmTemplate {
  bool matches(const KernelSpec& spec) const override {
    return spec.anchor<GatherGemm>() && spec.anchor<GatherGemm>()->depthwise();
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext& code) const override {
    constexpr i64 kOwnRows = 4;
    const GatherGemm& gemm = *spec.anchor<GatherGemm>();
    const int lanes = code.lanes(gemm.width);
    const i64 columns = std::min(gemm.width, kWidestResult);
    const i64 group = epilogue_threads(columns, lanes);
    const i64 block_n = round_up(columns, group * lanes);
    const i64 rows = std::clamp<i64>(128 * kOwnRows / group, 32, 128);
    // The index map is read by a thread for each row, so a block needs that many.
    const i64 own_rows = std::min(kOwnRows, group);
    const std::size_t bytes = kernels::DepthwiseLayout(rows, block_n, gemm.taps()).bytes;
    return {{{rows, ceil_div(gemm.width, block_n), int(rows / own_rows * group), bytes},
             parameters(rows, block_n, own_rows, lanes, group),
             {block_n, 1}}};
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    return {"Depthwise", "cuda/depthwise.cuh", members(spec, tiling, code)};
  }
};

}  // namespace

const KernelTemplate& cuda_depthwise() { return *new CudaDepthwise; }

}  // namespace espalier::detail::templates

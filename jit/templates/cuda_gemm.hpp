// What the GPU's GEMM templates share.
#pragma once

#include "kernels/cuda/shared_memory.hpp"
#include "templates/gemm.hpp"
#include "templates/gpu_cost.hpp"

namespace espalier::detail::templates {

class CudaGemmTemplate : public GemmTemplate {
 public:
  /// The widest row of accumulators that one block holds whole, so that a norm can follow it.
  static constexpr i64 kWidestResult = 256;
  /// The widest source row that a prologue may reduce. The kernel stages a row in slices, and
  /// repeats the reduction for each.
  static constexpr i64 kWidestSource = 128;
  static constexpr i64 kWarp = 32;

  CudaGemmTemplate() : GemmTemplate(kWidestResult, kWidestSource) {}

  /// The threads that share a row in an epilogue. They are as many as in a row kernel, so that a
  /// norm adds in the same order whether or not it is fused.
  static i64 epilogue_threads(i64 columns, int lanes) {
    return std::min(ceil_pow2(ceil_div(columns, lanes)), kWarp);
  }

  /// The inputs that one step takes. They are 128, 64 or 32 bytes of each row: the most that pads
  /// the row by at most an eighth. Each thread takes `lanes` of them through the prologue.
  static i64 widest_block_k(i64 in, int lanes, i64 element_bytes, i64 least) {
    // The threads that share a row in the prologue are within one warp.
    i64 block_k = std::min(128 / element_bytes, kWarp * lanes);
    while (8 * round_up(in, block_k) > 9 * round_up(in, least)) block_k /= 2;
    return block_k;
  }

 protected:
  /// The anchor's description, its prologue and its epilogue. Rows are copied 16 bytes at a time.
  static std::string members(const KernelSpec& spec, const Tiling& tiling, KernelContext& code) {
    std::string text = gemm_members(spec, tiling.packing, code, 16);
    text += prologue_member(code, spec.operand(0), spec.anchor<GatherGemm>()->source_width,
                            Hook::Extent::window);
    return text + epilogue_member(code, extent_of(tiling.shape));
  }
};

/// Those of the template that uses `mma.sync`. They depend only on the anchor.
std::vector<Tiling> mma_gemm_tilings(const KernelSpec& spec, const KernelContext& code);

}  // namespace espalier::detail::templates

// A weight's gradient on a GPU: kernels/cuda/weight_grad.cuh.
#include "kernels/cuda/shared_memory.hpp"
#include "templates/weight_grad.hpp"

namespace espalier::detail::templates {
namespace {

class CudaWeightGrad final : public WeightGradTemplate {
 public:
  CudaWeightGrad() : WeightGradTemplate(128) {}

 private:
  /// The rows whose pairs a block lists at a time.
  static constexpr int kRound = 1024;

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const GatherGemm& gemm = spec.anchor<WeightGrad>()->gemm;
    const DType dtype = multiplied_in(spec);
    const auto side = [&](i64 width, i64 most) {
      const i64 each = width / gemm.groups;
      return each <= 32 ? 32 : each <= 64 || round_up(each, 128) > round_up(each, 64) ? 64 : most;
    };
    const bool halves = dtype != float32;
    const WeightGradTile tile{side(gemm.width, widest_tile_),
                              side(gemm.source_width, halves ? widest_tile_ : 64), 1, 8};
    const i64 block_k = halves ? 32 : 16, stages = spec.target.architecture >= 80 ? 3 : 2;
    const std::size_t bytes =
        kernels::WeightGradLayout(size_of(dtype), tile.outs, tile.ins, block_k, stages, kRound)
            .bytes;
    return {{{1, tile.blocks(gemm), kernels::kWeightGradThreads, bytes},
             parameters(tile.type(spec), type_name(dtype), kRound, block_k, stages,
                        uses_tf32(gemm, dtype, spec.target) ? "Tf32" : type_name(dtype))}};
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    return {"WeightGrad", "cuda/weight_grad.cuh", members(spec, code)};
  }
};

}  // namespace

const KernelTemplate& cuda_weight_grad() { return *new CudaWeightGrad; }

}  // namespace espalier::detail::templates

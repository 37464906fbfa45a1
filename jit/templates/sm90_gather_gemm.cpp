// Convolutions and linear layers in half types on sm_90: kernels/cuda/sm90/gather_gemm.cuh.
#include "templates/cuda_gemm.hpp"

namespace espalier::detail::templates {
namespace {

class Sm90GatherGemm final : public CudaGemmTemplate {
  /// More stages hide no more latency.
  static constexpr i64 kMostStages = 8;

  bool matches(const KernelSpec& spec) const override {
    const GatherGemm* gemm = spec.anchor<GatherGemm>();
    return spec.target.wgmma && gemm != nullptr && gemm->groups == 1 && !gemm->semi_structured &&
           size_of(operand_type(spec.program, spec.fusion.anchor, spec.target)) == 2;
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext& code) const override {
    const GatherGemm& gemm = *spec.anchor<GatherGemm>();
    const DType dtype = operand_type(spec.program, spec.fusion.anchor, spec.target);
    // A consumer has 128 accumulators in each thread: 128 rows by 128, or 64 by 256. The first
    // loads less for each product, so the second is only for an epilogue that needs whole rows.
    const bool whole_rows = gemm.width <= kWidestResult && needs_whole_rows(spec);
    const i64 block_n = std::clamp<i64>(ceil_pow2(gemm.width), 32, whole_rows ? 256 : 128);
    const i64 rows = block_n > 128 ? 64 : 128;
    const int in_lanes = code.lanes(gemm.source_width);
    const i64 block_k = widest_block_k(gemm.source_width, in_lanes, 2, 16);

    const auto bytes = [&](i64 stages) {
      return kernels::Sm90GemmLayout(rows, block_n, gemm.taps(), stages,
                                     2 * (rows + block_n) * block_k)
          .bytes;
    };
    i64 stages = kMostStages;
    while (bytes(stages) > spec.target.shared_bytes) --stages;

    const std::string stage =
        format("Stage<{}>", parameters(type_name(dtype), rows, block_n, block_k));
    const i64 threads = epilogue_threads(std::min(block_n, gemm.width), code.lanes(gemm.width));
    return {{.shape = {.rows = rows,
                       .column_blocks = ceil_div(gemm.width, block_n),
                       .threads = 3 * kernels::kWarpgroupThreads,
                       .scratch_bytes = std::size_t(bytes(stages)),
                       .sole = true,
                       .persistent_blocks = spec.target.multiprocessors},
             .parameters = parameters(stage, stages, in_lanes, threads),
             .packing = {.block_n = block_n,
                         .padded_k = round_up(gemm.source_width, block_k),
                         .dtype = dtype}}};
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    return {.template_name = "Sm90GatherGemm",
            .file = "cuda/sm90/gather_gemm.cuh",
            .members = format("  static constexpr bool kLightPrologue = {light};\n{members}",
                              "light"_a = is_light(spec, spec.operand(0)),
                              "members"_a = members(spec, tiling, code)),
            .architecture_specific = true};
  }
};

}  // namespace

const KernelTemplate& sm90_gather_gemm() { return *new Sm90GatherGemm; }

}  // namespace espalier::detail::templates

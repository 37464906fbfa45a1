// Convolutions and linear layers in half types on sm_90: kernels/cuda/sm90/gather_gemm.cuh.
#include <ranges>

#include "kernels/base.hpp"
#include "templates/cuda_gemm.hpp"

namespace espalier::detail::templates {
namespace {

/// A zeroed counter, from which blocks claim their tiles. The last claim returns it to zero.
constexpr ArgumentKind kClaims{
    "claims", "u32*", [](Launch& launch, const Node&, const Binding&) {
      return static_cast<kernels::u32*>(launch.writes(launch.own_splits(0, 1).arrivals.get()));
    }};

Tiling tiling_of(const KernelSpec& spec, const KernelContext& code, i64 rows, i64 block_n) {
  // More stages hide no more latency.
  constexpr i64 kMostStages = 8;
  const GatherGemm& gemm = *spec.anchor<GatherGemm>();
  const DType dtype = operand_type(spec.program, spec.fusion.anchor, spec.target);
  const int in_lanes = code.lanes(gemm.source_width);
  const i64 block_k = CudaGemmTemplate::widest_block_k(gemm.source_width, in_lanes, 2, 16);
  const auto bytes = [&](i64 stages) {
    return kernels::Sm90GemmLayout(rows, block_n, gemm.taps(), stages,
                                   2 * (rows + block_n) * block_k)
        .bytes;
  };
  i64 stages = kMostStages;
  while (bytes(stages) > spec.target.shared_bytes) --stages;

  const GemmTile tile{.atom = MmaAtom::wgmma,
                      .element_bytes = 2,
                      .shape = {.rows = rows,
                                .column_blocks = ceil_div(gemm.width, block_n),
                                .threads = 3 * kernels::kWarpgroupThreads,
                                .scratch_bytes = std::size_t(bytes(stages)),
                                .sole = true,
                                .persistent_blocks = spec.target.multiprocessors},
                      .block_n = block_n,
                      .padded_k = round_up(gemm.source_width, block_k),
                      .block_k = block_k,
                      .stages = stages,
                      .atoms_m = rows / kernels::kWgmmaRows,
                      .atoms_n = 1};
  const std::string stage =
      format("Stage<{}>", parameters(type_name(dtype), rows, block_n, block_k));
  const i64 threads =
      CudaGemmTemplate::epilogue_threads(std::min(block_n, gemm.width), code.lanes(gemm.width));
  return {.shape = tile.shape,
          .parameters = parameters(stage, stages, in_lanes, threads),
          .packing = {.block_n = block_n, .padded_k = tile.padded_k, .dtype = dtype},
          .costs = gemm_costs(spec.target, gemm, tile)};
}

/// A consumer has 128 accumulators in each thread: 128 rows by 128, or 64 by 256. The first loads
/// less for each product, so the second is only for an epilogue that needs `whole_rows`.
std::vector<Tiling> wgmma_tilings(const KernelSpec& spec, const KernelContext& code,
                                  bool whole_rows) {
  const i64 block_n =
      std::clamp<i64>(ceil_pow2(spec.anchor<GatherGemm>()->width), 32, whole_rows ? 256 : 128);
  std::vector<Tiling> tilings{tiling_of(spec, code, 64, block_n)};
  if (block_n <= 128) tilings.push_back(tiling_of(spec, code, 128, block_n));
  return tilings;
}

double least_cost(const std::vector<Tiling>& tilings) {
  const auto cost_of = [](const Tiling& each) { return each.costs.back(); };
  return cost_of(*std::ranges::min_element(tilings, {}, cost_of));
}

class Sm90GatherGemm final : public CudaGemmTemplate {
  /// Up to this width the gathers set a convolution's time, and tensor cores do not.
  static constexpr i64 kNarrow = 64;

  bool matches(const KernelSpec& spec) const override {
    const GatherGemm* gemm = spec.anchor<GatherGemm>();
    if (!spec.target.wgmma || gemm == nullptr || gemm->groups > 1 || gemm->semi_structured ||
        size_of(operand_type(spec.program, spec.fusion.anchor, spec.target)) != 2)
      return false;
    if (gemm->dense() || std::max(gemm->width, gemm->source_width) > kNarrow) return true;
    const KernelContext code{spec.program, spec.fusion, style_of(spec.target)};
    return least_cost(wgmma_tilings(spec, code, false)) < least_cost(mma_gemm_tilings(spec, code));
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext& code) const override {
    return wgmma_tilings(
        spec, code, spec.anchor<GatherGemm>()->width <= kWidestResult && needs_whole_rows(spec));
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    const std::string claims = code.arguments.use(kClaims, spec.fusion.anchor);
    return {.template_name = "Sm90GatherGemm",
            .file = "cuda/sm90/gather_gemm.cuh",
            .members = format(R"(  static constexpr bool kLightPrologue = {light};
  ES_FN static u32* claims(const Args& a) {{ return {claims}; }}
{members})",
                              "light"_a = is_light(spec, spec.operand(0)), "claims"_a = claims,
                              "members"_a = members(spec, tiling, code)),
            .architecture_specific = true};
  }
};

}  // namespace

const KernelTemplate& sm90_gather_gemm() { return *new Sm90GatherGemm; }

}  // namespace espalier::detail::templates

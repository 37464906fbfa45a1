// Convolutions and integer GEMMs on the CPU: kernels/cpu/gather_gemm.hpp.
#include "templates/cpu_gemm.hpp"

namespace espalier::detail::templates {
namespace {

class CpuGatherGemm final : public CpuGemmTemplate {
  bool matches(const KernelSpec& spec) const override {
    const GatherGemm* gemm = spec.anchor<GatherGemm>();
    return gemm != nullptr && !gemm->depthwise();
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const Target& target = spec.target;
    const GatherGemm& gemm = *spec.anchor<GatherGemm>();
    const DType operands = operand_type(spec.program, spec.fusion.anchor, target);
    // The inputs in each 32-bit word.
    const bool integers = !is_floating(operands), paired = operands == bfloat16;
    const i64 together = integers ? target.dot_products : paired ? 2 : 1;
    const std::string terms =
        integers ? format("{}<{}>", together == 2 ? "PairTerms" : "ByteTerms", type_name(operands))
                 : float_terms(operands);
    const i64 bands = count_bands(gemm, 1, target.lanes, together);

    // The register block has `vectors` of weights, one broadcast, and accumulators in all the rest.
    // Pairs need one more register, for their products. Each of the block's rows also takes an
    // address register, of which there are about a dozen.
    const i64 vectors = block_n_vectors(target, gemm.width / bands);
    const i64 spare = integers && together == 2 ? 2 : 1;
    const i64 block_rows = std::min<i64>((target.registers - vectors - spare) / vectors, 10);
    const i64 block_n = vectors * target.lanes;
    const i64 padded = bands * round_up(gemm.width / bands, block_n);
    const i64 staged = round_up(ceil_div(gemm.source_width, integers ? together : 1), target.lanes);

    // The accumulators and the staged rows stay in L2. A long tile keeps each tap's register blocks
    // full and its weights hot.
    const i64 budget = gemm.taps() > 1 ? 192 << 10 : 96 << 10;
    const i64 longest = gemm.taps() > 1 ? 768 : 240;
    const i64 rows = round_up(std::clamp<i64>(budget / (padded + staged), 48, longest), block_rows);
    const i64 slots = rows + 32;
    return {
        {{.rows = rows,
          .scratch_bytes = slots * ((padded + staged) * 4 + 8) + chain_bytes(spec),
          .fewest_rows = 96},
         parameters(terms, rows, slots, block_rows, vectors, groups_in_band(gemm, bands, operands)),
         {.block_n = block_n,
          .padded_k = round_up(gemm.source_width / bands, together),
          .bands = bands,
          .dtype = operands,
          .together = integers ? together : 0,
          .paired = paired}}};
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    return {"GatherGemm", "cpu/gather_gemm.hpp", members(spec, tiling, code, Hook::Extent::row)};
  }
};

}  // namespace

const KernelTemplate& cpu_gather_gemm() { return *new CpuGatherGemm; }

}  // namespace espalier::detail::templates

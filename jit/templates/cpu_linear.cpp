// Dense floating-point GEMMs on the CPU: kernels/cpu/linear.hpp.
#include "templates/cpu_gemm.hpp"

namespace espalier::detail::templates {
namespace {

class CpuLinear final : public CpuGemmTemplate {
  static constexpr i64 kTileRows = 4 * kDenseRows;
  /// The most columns of a block that shares its rows with others. Its accumulators then fit in L2.
  static constexpr i64 kMostColumns = 768;

  bool matches(const KernelSpec& spec) const override {
    const GatherGemm* gemm = spec.anchor<GatherGemm>();
    return gemm != nullptr && gemm->dense() &&
           is_floating(spec.program.node(spec.fusion.anchor).dtype);
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const GatherGemm& gemm = *spec.anchor<GatherGemm>();
    const DenseShape dense = shape_dense(spec.target, gemm);
    // A weight that streams is read once for each tile. Its columns are shared among blocks, so
    // that a few rows still occupy several threads.
    const i64 block_n = dense.packing.block_n;
    const i64 columns =
        weight_streams(gemm) && !needs_whole_rows(spec)
            ? block_n * largest_even_part(dense.acc_floats / block_n, kMostColumns / block_n)
            : dense.acc_floats;
    const i64 staged = spread_pitch(dense.source_floats);
    return {{{.rows = kTileRows,
              .column_blocks = ceil_div(gemm.width, columns),
              .scratch_bytes = 4 * kTileRows * (columns + staged) + chain_bytes(spec)},
             parameters(dense.type, kTileRows, columns, staged),
             dense.packing}};
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    return {"Linear", "cpu/linear.hpp", members(spec, tiling, code)};
  }
};

}  // namespace

const KernelTemplate& cpu_linear() { return *new CpuLinear; }

}  // namespace espalier::detail::templates

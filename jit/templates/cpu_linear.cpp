// Dense floating-point GEMMs on the CPU: kernels/cpu/linear.hpp.
#include "templates/cpu_gemm.hpp"

namespace espalier::detail::templates {
namespace {

constexpr ArgumentKind kBlockK = constant_argument("block_k"),
                       kStagedPitch = constant_argument("staged_pitch"),
                       kAccPitch = constant_argument("acc_pitch");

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
    const DenseShape dense = shape_dense(spec, spec.fusion.anchor);
    if (is_open(spec)) return {open_tiling(spec, dense)};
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

  static bool is_open(const KernelSpec& spec) {
    const GatherGemm& gemm = *spec.anchor<GatherGemm>();
    return spec.fusion.is_open(gemm.width) || spec.fusion.is_open(gemm.source_width);
  }

  /// The columns of a block of `OpenLinear`, or 0 for all of them.
  static i64 open_columns(const KernelSpec& spec, const DenseShape& dense) {
    const bool wide =
        spec.fusion.is_open(spec.anchor<GatherGemm>()->width) || dense.acc_floats > kMostColumns;
    return wide && !needs_whole_rows(spec)
               ? kMostColumns / dense.packing.block_n * dense.packing.block_n
               : 0;
  }

  static Tiling open_tiling(const KernelSpec& spec, const DenseShape& dense) {
    const i64 columns = open_columns(spec, dense), pitch = columns > 0 ? columns : dense.acc_floats;
    return {
        {.rows = kTileRows,
         .column_blocks = ceil_div(dense.acc_floats, pitch),
         .scratch_bytes = std::size_t(4 * kTileRows * (pitch + spread_pitch(dense.source_floats)))},
        parameters(dense.type, kTileRows, columns),
        dense.packing};
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    if (!is_open(spec))
      return {"Linear", "cpu/linear.hpp", members(spec, tiling, code, extent_of(tiling.shape))};
    const DenseShape dense = shape_dense(spec, spec.fusion.anchor);
    const i64 columns = open_columns(spec, dense);
    const std::string text =
        members(spec, tiling, code, columns > 0 ? Hook::Extent::window : Hook::Extent::row);
    // Each size has an argument of its own, so that the text is the same if two happen to be equal.
    const auto size = [&](const ArgumentKind& kind, i64 value) {
      return code.arguments.use(kind, spec.fusion.anchor, int(value));
    };
    const std::string block_k = size(kBlockK, dense.block_k),
                      staged = size(kStagedPitch, spread_pitch(dense.source_floats)),
                      acc = size(kAccPitch, columns > 0 ? columns : dense.acc_floats);
    return {"OpenLinear", "cpu/linear.hpp",
            text + format(R"(  ES_FN static DenseSizes sizes(const Args& a) {{
    const int words = (in(a) + {inputs} - 1) / {inputs};
    return {{words, {block_k}, kDirect ? words : {staged}, {acc}}};
  }}
)",
                          "inputs"_a = dense.inputs, "block_k"_a = block_k, "staged"_a = staged,
                          "acc"_a = acc)};
  }
};

}  // namespace

const KernelTemplate& cpu_linear() { return *new CpuLinear; }

}  // namespace espalier::detail::templates

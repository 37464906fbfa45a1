// Row kernels on a GPU: kernels/cuda/rows.cuh. A group of threads shares each row.
#include "templates/rows.hpp"

namespace espalier::detail::templates {
namespace {

class CudaRows final : public RowsTemplate {
  static constexpr int kWarpThreads = 32, kBlockThreads = 256;

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext& code) const override {
    if (is_flat(spec)) {
      const i64 elements = i64{kBlockThreads} * code.lanes(0);
      return {{{elements, 1, kBlockThreads}, parameters(elements, code.lanes(0))}};
    }
    const i64 width = widest_pass(spec);
    const Reduce* fold = spec.anchor<Reduce>();
    const bool few_rows = fold != nullptr && fold->rows->few_rows;
    if (few_rows && width > 1) return {tile_shared_rows(spec, code, width)};

    // A row of one column is shared by its entries instead: a warp takes a long list, and eight
    // threads take a short one, so that they ask for a whole sector of it.
    if (few_rows) {
      code.entry_threads = kWarpThreads;
      code.unrolls_entries = is_light(spec, spec.fusion.anchor - 1);
    } else if (width == 1 && fold != nullptr && fold->rows->short_rows) {
      code.entry_threads = 8;
    }
    const int group = group_size(width * code.entry_threads / code.lanes(width));
    const int threads = group > kWarpThreads ? group : kBlockThreads;
    return {{{threads / group, 1, threads}, parameters(threads / group, group)}};
  }

  bool batches() const override { return true; }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    if (is_flat(spec)) return write_flat(code, "cuda/rows.cuh");
    const i64 count = tiling.shape.column_blocks;
    const std::string windows =
        count == 1 ? ""
                   : format("  ES_FN static u32 windows(const Args& a) {{ return {}; }}\n",
                            code.arguments.number(count, spec.fusion.is_open(widest_pass(spec))));
    return {"Rows", "cuda/rows.cuh",
            windows + hook_member("class Row", "epilogue(const Args& a, i64 r, const Row& row)",
                                  results_body(code, extent_of(tiling.shape)))};
  }

  /// The threads that share a row of so many vectors: a part of a warp, or a whole block if the row
  /// is long.
  static int group_size(i64 vectors) {
    constexpr int kVectorsPerThread = 4;
    if (vectors <= kWarpThreads * kVectorsPerThread)
      return int(std::min<i64>(ceil_pow2(vectors), kWarpThreads));
    return int(std::min<i64>(ceil_pow2(ceil_div(vectors, kVectorsPerThread)), kBlockThreads));
  }

  /// For a reduction with too few results to fill the GPU. A block has one row, and its thread
  /// groups take the row's entries in turn. A wide row is also split into windows of columns, for
  /// more blocks, unless something reads across it.
  static Tiling tile_shared_rows(const KernelSpec& spec, KernelContext& code, i64 width) {
    const auto reduces_row = [&](int step) {
      const Node& node = spec.program.node(step);
      return node.as<Reduce>() != nullptr && node.relation() == nullptr;
    };
    const bool whole_rows =
        needs_whole_rows(spec) || std::ranges::any_of(spec.fusion.computed, reduces_row);
    const int lanes = code.lanes(width);
    const i64 vectors = width / lanes;

    // Windows must be equal, since all of a block's threads meet at its barriers.
    int group = kWarpThreads;
    while (group >= 8 && vectors % group != 0) group /= 2;
    const bool windowed = !whole_rows && vectors > kWarpThreads && group >= 8;
    if (!windowed) group = group_size(vectors);
    const i64 windows = windowed ? vectors / group : 1;

    code.groups_per_row = group > kWarpThreads ? 1 : kBlockThreads / group;
    code.unrolls_entries =
        is_light(spec, spec.fusion.anchor - 1) && width <= 2 * windows * group * lanes;
    return {{1, windows, group * code.groups_per_row},
            windowed ? parameters(1, group, code.groups_per_row, group * lanes)
                     : parameters(1, group, code.groups_per_row)};
  }
};

}  // namespace

const KernelTemplate& cuda_rows() { return *new CudaRows; }

}  // namespace espalier::detail::templates

#include "codegen/dense_tiling.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail::codegen {
namespace {

constexpr i64 kLineFloats = 16;
/// The most inputs in a slice of a panel, and the most columns in a block that shares its rows.
/// With those a tile's part of the source, its sums and two slices fit in L2 together.
constexpr i64 kMaxBlockK = 256, kWidest = 768;

/// The largest part of `total` in an even split into parts of at most `most`.
i64 even_part(i64 total, i64 most) { return ceil_div(total, ceil_div(total, most)); }

/// Whether the weight is too large to stay in L2 from one tile to the next.
bool streams(const GatherGemm& gemm) { return gemm.source_width * gemm.width > 1 << 17; }

}  // namespace

i64 block_n_vectors(const Target& target, i64 width) {
  return even_part(ceil_div(width, target.lanes), target.registers / 8);
}

DenseShape shape_dense(const Target& target, const GatherGemm& gemm) {
  // The registers hold a row of weights, one broadcast, and sums.
  const i64 vectors = block_n_vectors(target, gemm.width), block_n = vectors * target.lanes;
  i64 rows = std::min((target.registers - vectors - 1) / vectors, kDenseRows / 2);
  while (kDenseRows % rows != 0) --rows;
  const i64 block_k = even_part(gemm.source_width, kMaxBlockK);
  const std::vector parameters{gemm.source_width, gemm.width, rows, vectors, block_k};
  return {str("Dense<", join(parameters), streams(gemm) ? ", true>" : ", false>"),
          {block_n, gemm.source_width},
          round_up(gemm.source_width, target.lanes),
          round_up(gemm.width, block_n)};
}

i64 spread_pitch(i64 floats) { return (ceil_div(floats, kLineFloats) | 1) * kLineFloats; }

Tiling tile_cpu_linear(const Target& target, const GatherGemm& gemm, bool whole_rows) {
  const DenseShape shape = shape_dense(target, gemm);
  // A weight that streams is read once for each tile. Its columns are shared out, so that a few
  // rows still occupy several threads, and the tile's sums stay in L2.
  const i64 rows = 4 * kDenseRows;
  const i64 block_n = shape.packing.block_n;
  const i64 columns = streams(gemm) && !whole_rows
                          ? block_n * even_part(shape.acc_floats / block_n, kWidest / block_n)
                          : shape.acc_floats;
  const i64 staged = spread_pitch(shape.source_floats);
  return {{.rows = rows,
           .column_blocks = ceil_div(gemm.width, columns),
           .scratch_bytes = static_cast<std::size_t>(4 * rows * (columns + staged))},
          str(shape.type, ", ", join(std::vector{rows, columns, staged})),
          shape.packing};
}

}  // namespace espalier::detail::codegen

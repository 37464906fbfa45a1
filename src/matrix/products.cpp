// Products of sparse and dense matrices: each is a Reduce of the product of two Gathers.
#include <algorithm>
#include <bit>

#include "espalier/ops/matrix.hpp"
#include "ir/blocks.hpp"
#include "matrix/operands.hpp"
#include "ops/fold.hpp"
#include "ops/moves.hpp"

namespace espalier {

using namespace detail;

namespace {

constexpr std::string_view kMatmul = "matmul";

Value multiplied(Value a, Value b, DType dtype) {
  const i64 size = a->size;
  return ir::map(scalar_ops::mul, {dtype, ir::register_type(dtype), size}, std::move(a),
                 std::move(b));
}

Value entries_times(const SparseMatrix& m, const Value& x, i64 width, DType dtype, Reduction op) {
  const MatrixPattern& elements = pattern_of(m).elements();
  const Value terms =
      multiplied(along_rows(value_of(m.values()), elements.entries, width),
                 take_rows(x, elements.axes[1]->lookup(), elements.entries, width), dtype);
  return elements.axes[0]->balanced().fold(terms, width, op);
}

Value blocks_times(const SparseMatrix& m, const Value& x, const ir::BlockTerms& shape,
                   DType dtype) {
  const MatrixPattern& blocks = pattern_of(m);
  const ir::Gather of_block{nullptr, shape.size(), blocks.volume(), shape.of_block()};
  const ir::Gather of_dense{blocks.axes[1]->lookup(), shape.size(), shape.block_k * shape.width,
                            shape.of_dense()};
  const Value terms = multiplied(ir::gather(value_of(m.values()), blocks.entries, of_block),
                                 ir::gather(x, blocks.entries, of_dense), dtype);
  return blocks.axes[0]
      ->balanced(shape.block_k)
      .fold(terms, shape.rows * shape.width, Reduction::sum);
}

/// Multiplies a sparse matrix by the dense `x`. Both `x` and the result have rows of `width`.
Value matrix_times(const SparseMatrix& given, const Value& x, i64 width, DType dtype,
                   Reduction op) {
  const SparseMatrix m = op == Reduction::sum ? distributive(given) : summed(given);
  if (m.nnz() == 0) return constant(op == Reduction::prod, dtype, m.shape()[0] * width);
  const ir::BlockTerms terms{m.block_size().rows, m.block_size().columns, width};
  const bool in_blocks =
      pattern_of(m).volume() > 1 && op == Reduction::sum && terms.size() <= kMaxWidth;
  return named(in_blocks ? blocks_times(m, x, terms, dtype) : entries_times(m, x, width, dtype, op),
               dtype, kMatmul);
}

/// How the rows of a dense left factor are divided into tiles.
struct RowTiles {
  i64 rows, count;
};

/// The tables of the block-diagonal matrix in `rows_times` grow with the number of tiles. Where
/// they would be large, the tiles grow instead. They do so in coarse steps, because each tile size
/// compiles a kernel.
RowTiles row_tiles(const SparseMatrix& m, i64 rows) {
  constexpr i64 kLeastRows = 16, kGrowth = 4, kSmallTable = 1 << 20;
  const MatrixPattern& pattern = pattern_of(m);
  const i64 table = std::max({pattern.entries * pattern.volume(), m.shape()[0], m.shape()[1]});
  const i64 most = std::min(std::max(kGrowth, i64(std::bit_floor(u64(kSmallTable / table)))),
                            std::max<i64>(i64(std::bit_floor(u64(kMaxRows / table))), 1));
  i64 each = kLeastRows;
  while (ceil_div(rows, each) > most) each *= kGrowth;
  // The pattern caches a table for each tile count, so round the count up to one of four values
  // between consecutive powers of two.
  const i64 needed = ceil_div(rows, each);
  return {each, round_up(needed, std::max<i64>(ceil_pow2(needed) / 8, 1))};
}

/// Multiplies `x`, [rows, K], by `m`, [K, N], as (mᵀ xᵀ)ᵀ. The dense operand's width is compiled
/// into the kernel, and xᵀ has the width `rows`, which varies. So `x` is split into tiles with a
/// fixed number of rows, and each tile is multiplied by its own copy of mᵀ in a block-diagonal
/// matrix. Row r is in tile r % tiles, so that tiling and untiling are each one plain transpose.
Value rows_times(const Value& x, i64 rows, const SparseMatrix& m, DType dtype) {
  const i64 inner = m.shape()[0], width = m.shape()[1];
  const SparseMatrix factor = distributive(m.t());
  if (factor.nnz() == 0) return constant(0, dtype, rows * width);
  const auto [each, tiles] = row_tiles(factor, rows);
  const Rearrangement diagonal = pattern_of(factor).block_diagonal(tiles);
  const SparseMatrix copies(diagonal.pattern,
                            picked(factor.values(), diagonal.sources, diagonal.pattern->volume(),
                                   values_shape(*diagonal.pattern)));

  const auto elements = [](const Value& from, const ir::AffineMap& places,
                           std::string_view label = {}) {
    return take_rows(from, ir::affine_relation(places), places.size(), 1, label);
  };
  const auto transposed = [&](const Value& from, i64 height, i64 length) {
    return elements(from, {{{length, 1}, {height, length}}}, "transpose");
  };
  // Always pad by at least one element, because a dim without padding would compile to a different
  // kernel. The result is padded too, so that the same holds for its gradient.
  const auto padded = [&](const Value& from, i64 size) {
    return elements(from, {{{size + 1, 1, 0, from->size}}});
  };
  const Value columns = transposed(padded(x, each * tiles * inner), each, tiles * inner);
  const Value product = matrix_times(copies, columns, each, dtype, Reduction::sum);
  return elements(padded(transposed(product, tiles * width, each), product->size),
                  {{{rows * width, 1}}});
}

void check_factor(std::string_view op, const SparseMatrix& m, const Lazy<Tensor>& x) {
  check_two_axes(op, m);
  check_device(op, "the dense operand", type_of(x), type_of(m.values()));
}

}  // namespace

Lazy<Tensor> matmul(const SparseMatrix& m, const Lazy<Tensor>& x, Reduction op) {
  check_factor(kMatmul, m, x);
  const Shape left = m.shape(), right = x.shape();
  if (right.rank() != 1 && right.rank() != 2)
    fail(kMatmul, "a sparse matrix is multiplied by a vector or a matrix, not by ", right);
  if (left[1] != right[0]) fail(kMatmul, "the inner sizes of ", left, " and ", right, " differ");
  if (op == Reduction::first) fail(kMatmul, "a sparse matrix has no reduction 'first'");
  const i64 width = entry_width(kMatmul, type_of(x));
  DType dtype = promote(m.dtype(), x.dtype());
  if (op == Reduction::mean) dtype = reduced_dtype(op, dtype);
  return lazy_tensor(right.with(0, left[0]), dtype, {m.values(), x},
                     [&] { return matrix_times(m, value_of(x), width, dtype, op); });
}

Lazy<Tensor> matmul(const Lazy<Tensor>& x, const SparseMatrix& m) {
  check_factor(kMatmul, m, x);
  const Shape left = x.shape(), right = m.shape();
  if (left.rank() == 0 || left[-1] != right[0])
    fail(kMatmul, "the inner sizes of ", left, " and ", right, " differ");
  const i64 rows = left.slice(0, left.rank() - 1).numel();
  if (rows > kMaxWidth) fail(kMatmul, left, " has more than the limit of ", kMaxWidth, " rows");
  const DType dtype = promote(m.dtype(), x.dtype());
  return lazy_tensor(left.with(-1, right[1]), dtype, {m.values(), x}, [&] {
    return rows == 1 ? matrix_times(m.t(), value_of(x), 1, dtype, Reduction::sum)
                     : rows_times(value_of(x), rows, m, dtype);
  });
}

SparseMatrix sampled_matmul(const SparseMatrix& m, const Lazy<Tensor>& a, const Lazy<Tensor>& b) {
  constexpr std::string_view kOp = "sampled_matmul";
  check_factor(kOp, m, a);
  check_factor(kOp, m, b);
  const Shape shape = m.shape(), left = a.shape(), right = b.shape();
  if (left.rank() != 2 || left[0] != shape[0] || right != Shape{left[1], shape[1]}) {
    fail(kOp, "the factors of ", shape, " must be [", shape[0], ", K] and [K, ", shape[1],
         "], but are ", left, " and ", right);
  }
  const i64 inner = entry_width(kOp, type_of(a));
  const DType dtype = promote(a.dtype(), b.dtype());
  const SparseMatrix mask = summed(m);
  return mask.replace(lazy_tensor(values_shape(pattern_of(mask)), dtype, {a, b}, [&] {
    const MatrixPattern& elements = pattern_of(mask).elements();
    if (inner == 0) return constant(0, dtype, elements.entries);
    const auto along = [&](int axis, const Value& x) {
      return take_rows(x, elements.axes[axis]->lookup(), elements.entries, inner);
    };
    const Value terms = multiplied(along(0, value_of(a)),
                                   along(1, transpose_planes(value_of(b), inner, shape[1])), dtype);
    return named(folded(terms, elements.entries, nullptr, inner, Reduction::sum), dtype, kOp);
  }));
}

}  // namespace espalier

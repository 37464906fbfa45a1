// Conversions between sparse matrices and the other kinds of tensor.
#include "coords/scan.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/matrix.hpp"
#include "kernels/matrix/indices.hpp"
#include "matrix/operands.hpp"
#include "ops/fold.hpp"
#include "runtime/tasks.hpp"

namespace espalier {

using namespace detail;

namespace {

constexpr std::string_view kToSparse = "to_sparse";
/// (item, x, y, z)
constexpr int kVoxelAxes = 4;

/// The COO pattern, over the first `rank` axes, of the cells that have any non-zero element.
PatternPtr nonzero_pattern(const Tensor& dense, int rank) {
  const Device device = dense.device();
  const Shape shape = dense.shape().slice(0, rank);
  const i64 cells = shape.numel(), width = dense.shape().slice(rank).numel();
  check_sparse_axes(kToSparse, shape);
  check_rows(kToSparse, cells);
  check_width(kToSparse, type_of(dense), width);
  const Tensor flags = lazy_tensor({cells}, boolean, {dense}, [&] {
    if (width == 0) return constant(0, boolean, cells);
    const Value set = ir::map(scalar_ops::not_equal, {dense.dtype(), boolean, dense.numel()},
                              value_of(dense), 0.0);
    return width == 1
               ? set
               : named(folded(set, cells, nullptr, width, Reduction::max), boolean, kToSparse);
  });
  const BufferPtr places = count_before(*buffer_of(flags), cells);
  PatternForm form{.entries = runtime::download<int>(*places, 1, cells).front()};
  for (int axis = 0; axis < rank; ++axis) {
    const BufferPtr index = runtime::allocate<int>(device, form.entries);
    runtime::run_task(device, cells,
                      kernels::ListFlagged{places->as<int>(), shape.slice(axis + 1).numel(),
                                           shape[axis], index->as<int>()});
    form.axes.push_back(std::make_shared<MatrixAxis>(shape[axis], form.entries, index, axis == 0));
  }
  ++counters.map_builds;
  return std::make_shared<MatrixPattern>(form);
}

/// Gathers the values of `dense` at the pattern's entries; its sparse axes must come first. The
/// index map is built on a temporary copy of the pattern, so that the long-lived one does not cache
/// it.
SparseMatrix stored_at(const PatternPtr& pattern, const Tensor& dense) {
  const Shape dense_axes = dense.shape().slice(pattern->rank());
  const auto scratch = std::make_shared<MatrixPattern>(static_cast<const PatternForm&>(*pattern));
  const MatrixAxis& cells = scratch->elements().projection(kToSparse, all_axes(*pattern));
  return {pattern, Tensor(picked(dense, cells.lookup(), dense_axes.numel(),
                                 values_shape(*pattern, dense_axes), kToSparse))};
}

}  // namespace

SparseMatrix to_sparse(const Tensor& dense, int sparse_dim) {
  if (sparse_dim < 1 || sparse_dim > dense.ndim()) {
    fail(kToSparse, "the shape ", dense.shape(), " cannot have ", sparse_dim,
         " sparse axes: they are at least one of its own");
  }
  return stored_at(nonzero_pattern(dense, sparse_dim), dense);
}

SparseMatrix to_sparse(const Tensor& dense, SparseLayout layout) {
  if (is_blocked(layout)) fail(kToSparse, "the layout ", layout, " needs a block size");
  return to_sparse(dense, layout, {});
}

SparseMatrix to_sparse(const Tensor& dense, SparseLayout layout, BlockSize block) {
  if (layout != SparseLayout::coo && dense.ndim() != 2)
    fail(kToSparse, "the layout ", layout, " needs two axes, but the shape is ", dense.shape());
  check_block(kToSparse, layout, block, dense.shape());
  if (layout == SparseLayout::coo) return to_sparse(dense, dense.ndim());
  return stored_at(nonzero_pattern(dense, 2)->rearranged(kToSparse, layout, block).pattern, dense);
}

Lazy<Tensor> SparseMatrix::to_dense() const {
  constexpr std::string_view kOp = "to_dense";
  if (shape().numel() == 0) return viewed(values_, shape());
  const SparseMatrix m = summed(*this);
  const MatrixPattern& elements = pattern_of(m).elements();
  const MatrixAxis& cells = elements.projection(kOp, all_axes(elements));
  const ir::RelationPtr sources =
      inverse_relation(device(), cells.index()->as<int>(), elements.entries, cells.size());
  return picked(m.values(), sources, dense_axes_of(m).numel(), shape(), kOp);
}

SparseMatrix to_sparse(const SparseTensor& x) {
  const Int3 lowest = type_of(x).coord_set->voxels().bounds().lowest;
  if (x.rows() > 0 && std::min({lowest.x, lowest.y, lowest.z}) < 0)
    fail(kToSparse, "COO has no negative indices, and the lowest coordinates are ", lowest);
  const Tensor coords = x.coords();
  const Shape shape = x.shape();
  PatternForm form{.order = EntryOrder::distinct, .entries = x.rows()};
  for (int axis = 0; axis < kVoxelAxes; ++axis) {
    const BufferPtr index = runtime::allocate<int>(x.device(), form.entries);
    runtime::run_task(
        x.device(), form.entries,
        kernels::CopyIndices{buffer_of(coords)->as<int>() + axis, kVoxelAxes, index->as<int>(), 1});
    form.axes.push_back(std::make_shared<MatrixAxis>(shape[axis], form.entries, index, axis == 0));
  }
  return {std::make_shared<MatrixPattern>(form), x.feats()};
}

SparseTensor to_sparse_tensor(const SparseMatrix& m) {
  const Shape shape = m.shape();
  if (m.sparse_dim() != kVoxelAxes) {
    fail("to_sparse_tensor", "the sparse axes must be (items, X, Y, Z), but ", shape, " has ",
         m.sparse_dim());
  }
  const SparseMatrix sorted = m.coalesce();
  const BufferPtr coords = runtime::allocate<int>(m.device(), kVoxelAxes * sorted.nnz());
  for (int axis = 0; axis < kVoxelAxes; ++axis) {
    runtime::run_task(m.device(), sorted.nnz(),
                      kernels::CopyIndices{pattern_of(sorted).axes[axis]->index()->as<int>(), 1,
                                           coords->as<int>() + axis, kVoxelAxes});
  }
  Declared declared{.items = shape[0]};
  if (const Int3 grid{int(shape[1]), int(shape[2]), int(shape[3])}; grid.volume() > 0)
    declared.grid = grid;
  return {sorted.values(), stored_tensor(coords, {sorted.nnz(), kVoxelAxes}, int32), declared};
}

}  // namespace espalier

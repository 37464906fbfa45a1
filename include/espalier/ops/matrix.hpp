// Ops on sparse matrices.
//
// An op that makes a new sparsity pattern runs at once, and the host waits for it. The others leave
// the values lazy, so they fuse with the ops before and after them. An op throws if its operands'
// shapes do not match. There is no `m + dense`; write `m.to_dense() + dense`.
#pragma once

#include <type_traits>

#include "espalier/expr/eval.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/tensor/sparse_matrix.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {
namespace detail {

/// `m` for an op that is linear in its values. Reals may add up after it. Integers and booleans
/// add up first, since they wrap or saturate in a dtype that the op may not keep.
SparseMatrix distributive(const SparseMatrix& m);

}  // namespace detail

/// `to_string` and `<<` format the shape and the layout, then the first and last indices and
/// values.
std::string to_string(const SparseMatrix& m);
std::ostream& operator<<(std::ostream& out, const SparseMatrix& m);

/// Returns the matrix with its values computed. Call it on a matrix that is used again, since each
/// kernel that fuses lazy values computes them anew.
SparseMatrix eval(const SparseMatrix& m);

/// Returns a matrix with the elements, or the blocks, of `dense` that are not all zero. BSR and BSC
/// need a block size. Only COO accepts a rank other than 2.
SparseMatrix to_sparse(const Tensor& dense, SparseLayout layout = SparseLayout::coo);
SparseMatrix to_sparse(const Tensor& dense, SparseLayout layout, BlockSize block);
/// Returns a COO array whose first `sparse_dim` axes are sparse, and whose other axes are dense.
SparseMatrix to_sparse(const Tensor& dense, int sparse_dim);
/// Returns a COO array of the shape (B, X, Y, Z, channels…), with an entry for each row of `x`, in
/// the same order. Throws if a coordinate is negative.
SparseMatrix to_sparse(const SparseTensor& x);
/// Evaluates an expression, and converts the result.
template <detail::Deferred E>
SparseMatrix to_sparse(const E& expression) {
  return to_sparse(eval(expression));
}

/// Converts a COO array with the sparse axes (B, X, Y, Z) to a `SparseTensor`. The voxels are
/// sorted, and have the grid (X, Y, Z).
SparseTensor to_sparse_tensor(const SparseMatrix& m);

/// Returns the matrix as a lazy dense tensor.
inline Lazy<Tensor> to_dense(const SparseMatrix& m) { return m.to_dense(); }

/// Returns a matrix with the pattern of `m` and the values of `dense` at those entries. `dense`
/// broadcasts to the shape of `m`.
SparseMatrix sparse_mask(const Lazy<Tensor>& dense, const SparseMatrix& m);

/// Exchanges two sparse axes, without running a kernel. Throws if either axis is dense.
SparseMatrix transpose(const SparseMatrix& m, int dim0 = 0, int dim1 = 1);

/// `a + b` and `a - b` have the union of both patterns, and the layout of `a`. `-m` negates the
/// values.
SparseMatrix operator+(const SparseMatrix& a, const SparseMatrix& b);
SparseMatrix operator-(const SparseMatrix& a, const SparseMatrix& b);
SparseMatrix operator-(const SparseMatrix& m);

/// `*` and `/` scale the stored values by a dense tensor, which broadcasts to the matrix: [rows, 1]
/// scales its rows, and [columns] its columns.
SparseMatrix operator*(const SparseMatrix& m, const Lazy<Tensor>& factor);
SparseMatrix operator*(const Lazy<Tensor>& factor, const SparseMatrix& m);
SparseMatrix operator/(const SparseMatrix& m, const Lazy<Tensor>& divisor);

/// Multiplies the stored values by a number.
template <class T>
requires std::is_arithmetic_v<T> SparseMatrix operator*(const SparseMatrix& m, T factor) {
  const SparseMatrix terms = detail::distributive(m);
  return terms.replace(terms.values() * factor);
}

/// The same, with the number first.
template <class T>
requires std::is_arithmetic_v<T> SparseMatrix operator*(T factor, const SparseMatrix& m) {
  return m * factor;
}

/// Divides the stored values by a number.
template <class T>
requires std::is_arithmetic_v<T> SparseMatrix operator/(const SparseMatrix& m, T divisor) {
  const SparseMatrix terms = detail::distributive(m);
  return terms.replace(terms.values() / divisor);
}

/// Reduces the stored entries along `dims`, or along every axis by default, to a dense tensor.
/// Absent entries do not count as zeros. A slice with no entries gives 0, or 1 for `prod`. Throws
/// if `op` is `first`.
Lazy<Tensor> reduce(const SparseMatrix& m, Reduction op, const Dims& dims = {},
                    bool keepdim = false);

#define ESPALIER_DETAIL_MATRIX_REDUCTION(name)                                                   \
  inline Lazy<Tensor> name(const SparseMatrix& m, const Dims& dims = {}, bool keepdim = false) { \
    return reduce(m, Reduction::name, dims, keepdim);                                            \
  }

/// `sum`, `mean`, `prod`, `max` and `min` reduce the stored entries, as the function above does.
ESPALIER_DETAIL_MATRIX_REDUCTION(sum)
ESPALIER_DETAIL_MATRIX_REDUCTION(mean)
ESPALIER_DETAIL_MATRIX_REDUCTION(prod)
ESPALIER_DETAIL_MATRIX_REDUCTION(max)
ESPALIER_DETAIL_MATRIX_REDUCTION(min)

/// `softmax` and `log_softmax` normalise the stored entries along an axis, as if the absent ones
/// were −∞. The values must be floating-point.
SparseMatrix softmax(const SparseMatrix& m, int dim = -1);
SparseMatrix log_softmax(const SparseMatrix& m, int dim = -1);

/// Multiplies a sparse matrix [M, K] by a dense vector [K] or matrix [K, N]. `op` combines the
/// products of a row's stored entries, like `reduce` in `torch.sparse.mm`; it cannot be `first`.
Lazy<Tensor> matmul(const SparseMatrix& m, const Lazy<Tensor>& x, Reduction op = Reduction::sum);
/// Multiplies a dense tensor […, K] by a sparse matrix [K, N].
Lazy<Tensor> matmul(const Lazy<Tensor>& x, const SparseMatrix& m);
/// Multiplies two sparse matrices. The result is coalesced, and has the layout of `a`, or CSR if
/// `a` has blocks. On a GPU, with gradients, for integers, or if `b` has far more columns than
/// there are products, it takes memory for every pair of entries that are multiplied.
SparseMatrix matmul(const SparseMatrix& a, const SparseMatrix& b);

/// Computes the product of `a`, [M, K], and `b`, [K, N], only at the entries of `m`, whose values
/// are not used. Attention over a graph's edges is `matmul(softmax(sampled_matmul(graph, q,
/// transpose(k))), v)`.
SparseMatrix sampled_matmul(const SparseMatrix& m, const Lazy<Tensor>& a, const Lazy<Tensor>& b);

}  // namespace espalier

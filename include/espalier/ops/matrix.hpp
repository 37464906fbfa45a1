// The ops on sparse matrices. Values stay lazy, and fuse with what comes before and after.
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

/// The shape and the layout, then the first and last of its indices and values.
std::string to_string(const SparseMatrix& m);
std::ostream& operator<<(std::ostream& out, const SparseMatrix& m);

/// The matrix with its values computed, for one that is used again.
SparseMatrix eval(const SparseMatrix& m);

/// The entries, or the blocks, that are not all zero. Only COO takes other ranks than 2.
SparseMatrix to_sparse(const Tensor& dense, SparseLayout layout = SparseLayout::coo);
SparseMatrix to_sparse(const Tensor& dense, SparseLayout layout, BlockSize block);
/// COO whose first `sparse_dim` axes are sparse.
SparseMatrix to_sparse(const Tensor& dense, int sparse_dim);
/// COO of the shape of `x`, with an entry for each of its rows, in their order.
SparseMatrix to_sparse(const SparseTensor& x);
template <detail::Deferred E>
SparseMatrix to_sparse(const E& expression) {
  return to_sparse(eval(expression));
}

/// From COO with the sparse axes (items, X, Y, Z). The voxels are sorted, and have that grid.
SparseTensor to_sparse_tensor(const SparseMatrix& m);

inline Lazy<Tensor> to_dense(const SparseMatrix& m) { return m.to_dense(); }

/// The elements of `dense` at the entries of `m`, whose values are not used. `dense` broadcasts.
SparseMatrix sparse_mask(const Lazy<Tensor>& dense, const SparseMatrix& m);

/// Exchanges two sparse axes, and moves no index.
SparseMatrix transpose(const SparseMatrix& m, int dim0 = 0, int dim1 = 1);

/// Over the union of the entries, in the layout of `a`.
SparseMatrix operator+(const SparseMatrix& a, const SparseMatrix& b);
SparseMatrix operator-(const SparseMatrix& a, const SparseMatrix& b);
SparseMatrix operator-(const SparseMatrix& m);

/// A dense factor broadcasts to the matrix: [rows, 1] scales its rows, and [columns] its columns.
SparseMatrix operator*(const SparseMatrix& m, const Lazy<Tensor>& factor);
SparseMatrix operator*(const Lazy<Tensor>& factor, const SparseMatrix& m);
SparseMatrix operator/(const SparseMatrix& m, const Lazy<Tensor>& divisor);

template <class T>
requires std::is_arithmetic_v<T> SparseMatrix operator*(const SparseMatrix& m, T factor) {
  const SparseMatrix terms = detail::distributive(m);
  return terms.replace(terms.values() * factor);
}

template <class T>
requires std::is_arithmetic_v<T> SparseMatrix operator*(T factor, const SparseMatrix& m) {
  return m * factor;
}

template <class T>
requires std::is_arithmetic_v<T> SparseMatrix operator/(const SparseMatrix& m, T divisor) {
  const SparseMatrix terms = detail::distributive(m);
  return terms.replace(terms.values() / divisor);
}

/// Reduces the stored entries: absent ones do not count as zeros. No `dims` means every axis.
Lazy<Tensor> reduce(const SparseMatrix& m, Reduction op, const Dims& dims = {},
                    bool keepdim = false);

#define ESPALIER_DETAIL_MATRIX_REDUCTION(name)                                                   \
  inline Lazy<Tensor> name(const SparseMatrix& m, const Dims& dims = {}, bool keepdim = false) { \
    return reduce(m, Reduction::name, dims, keepdim);                                            \
  }

ESPALIER_DETAIL_MATRIX_REDUCTION(sum)
ESPALIER_DETAIL_MATRIX_REDUCTION(mean)
ESPALIER_DETAIL_MATRIX_REDUCTION(prod)
ESPALIER_DETAIL_MATRIX_REDUCTION(max)
ESPALIER_DETAIL_MATRIX_REDUCTION(min)

/// Among the stored entries along an axis, as if absent ones were -∞.
SparseMatrix softmax(const SparseMatrix& m, int dim = -1);
SparseMatrix log_softmax(const SparseMatrix& m, int dim = -1);

/// [M, K] times [K] or [K, N]. `op` says how the terms of a row's stored entries become one.
Lazy<Tensor> matmul(const SparseMatrix& m, const Lazy<Tensor>& x, Reduction op = Reduction::sum);
/// […, K] times [K, N].
Lazy<Tensor> matmul(const Lazy<Tensor>& x, const SparseMatrix& m);
/// The result is coalesced, in the layout of `a`, or CSR if that has blocks. It takes memory for
/// each pair of entries that meet.
SparseMatrix matmul(const SparseMatrix& a, const SparseMatrix& b);

/// [M, K] times [K, N], at the entries of `m` alone. Its values are not used.
SparseMatrix sampled_matmul(const SparseMatrix& m, const Lazy<Tensor>& a, const Lazy<Tensor>& b);

}  // namespace espalier

// Sparse matrices in PyTorch's five layouts, and COO arrays of any rank.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>

#include "espalier/tensor/tensor.hpp"

namespace espalier {

class SparseMatrix;

namespace detail {

class MatrixPattern;
const MatrixPattern& pattern_of(const SparseMatrix& m);

}  // namespace detail

/// Coordinates, compressed rows, compressed columns, and the last two over dense blocks.
enum class SparseLayout : std::uint8_t { coo, csr, csc, bsr, bsc };

struct BlockSize {
  std::int64_t rows = 1, columns = 1;

  friend constexpr bool operator==(BlockSize, BlockSize) = default;
};

std::string to_string(SparseLayout layout);
std::ostream& operator<<(std::ostream& out, SparseLayout layout);

/// An immutable sparsity pattern, with a lazy value for each entry. Matrices that differ only in
/// their values share the pattern, and every index table that has been built for it.
///
/// Indices are int32 or int64. When a matrix is created, they are checked and copied to the device
/// of the values.
class SparseMatrix {
 public:
  SparseMatrix() = default;
  SparseMatrix(std::shared_ptr<const detail::MatrixPattern> pattern, Lazy<Tensor> values);

  /// `indices` is [sparse axes, entries] and `values` is [entries, dense axes…]. Entries keep their
  /// order, and entries with the same index count as their sum.
  static SparseMatrix coo(const Tensor& indices, const Lazy<Tensor>& values, const Shape& shape);

  /// Row r has the entries from `crow_indices[r]` to `crow_indices[r + 1]`, whose columns ascend.
  static SparseMatrix csr(const Tensor& crow_indices, const Tensor& col_indices,
                          const Lazy<Tensor>& values, const Shape& shape);
  static SparseMatrix csc(const Tensor& ccol_indices, const Tensor& row_indices,
                          const Lazy<Tensor>& values, const Shape& shape);

  /// The blocked forms of `csr` and `csc`. The indices count blocks, and `values` is
  /// [blocks, block rows, block columns].
  static SparseMatrix bsr(const Tensor& crow_indices, const Tensor& col_indices,
                          const Lazy<Tensor>& values, const Shape& shape);
  static SparseMatrix bsc(const Tensor& ccol_indices, const Tensor& row_indices,
                          const Lazy<Tensor>& values, const Shape& shape);

  /// False for a matrix that is default-constructed or moved from. Any other use of one throws.
  bool defined() const { return pattern_ != nullptr; }

  SparseLayout layout() const;
  BlockSize block_size() const;
  /// The sizes of the sparse axes, followed by those of the dense axes.
  Shape shape() const;
  int ndim() const { return shape().rank(); }
  int sparse_dim() const;
  int dense_dim() const { return ndim() - sparse_dim(); }
  /// The number of stored entries, or of blocks.
  std::int64_t nnz() const;
  DType dtype() const { return values_.dtype(); }
  Device device() const { return values_.device(); }

  // The stored arrays, in entry order. Indices are int64, and each layout offers only its own.
  Lazy<Tensor> values() const { return values_; }
  Tensor indices() const;
  Tensor crow_indices() const;
  Tensor col_indices() const;
  Tensor ccol_indices() const;
  Tensor row_indices() const;

  /// Whether the entries are known to be sorted and distinct. Only a COO matrix can be uncoalesced.
  bool is_coalesced() const;
  /// Sorts the entries, and sums those that repeat an index.
  SparseMatrix coalesce() const;

  /// Returns a matrix with this pattern and new values. For COO, their dense axes may differ.
  SparseMatrix replace(const Lazy<Tensor>& values) const;
  /// Sums repeated entries, then applies `function` to the lazy values. Absent entries stay absent.
  template <class Function>
  SparseMatrix map(const Function& function) const {
    const SparseMatrix distinct = without_repeats();
    return distinct.replace(function(distinct.values()));
  }

  /// Returns a coalesced matrix in `layout`. A blocked one keeps its block size by default.
  SparseMatrix to(SparseLayout layout) const;
  SparseMatrix to(SparseLayout layout, BlockSize block) const;
  SparseMatrix to(DType dtype) const;
  SparseMatrix to(Device device) const;
  SparseMatrix cpu() const { return to(Device::cpu()); }
  SparseMatrix cuda(int index = 0) const { return to(Device::cuda(index)); }

  /// Returns the transpose, which shares the indices: CSR becomes CSC, and BSR becomes BSC.
  SparseMatrix t() const;
  Lazy<Tensor> to_dense() const;

 private:
  friend const detail::MatrixPattern& detail::pattern_of(const SparseMatrix& m);

  const detail::MatrixPattern& pattern() const;
  SparseMatrix without_repeats() const;

  std::shared_ptr<const detail::MatrixPattern> pattern_;
  Lazy<Tensor> values_;
};

}  // namespace espalier

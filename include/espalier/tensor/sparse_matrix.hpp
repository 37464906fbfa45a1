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

/// The storage formats: coordinates, compressed rows, compressed columns, and the last two with
/// dense blocks as their entries.
enum class SparseLayout : std::uint8_t { coo, csr, csc, bsr, bsc };

/// The number of `rows` and `columns` in each block of a BSR or BSC matrix.
struct BlockSize {
  std::int64_t rows = 1, columns = 1;

  friend constexpr bool operator==(BlockSize, BlockSize) = default;
};

/// `to_string` and `<<` give a layout's name.
std::string to_string(SparseLayout layout);
std::ostream& operator<<(std::ostream& out, SparseLayout layout);

/// An immutable sparsity pattern, with a lazy value for each entry. Matrices that differ only in
/// their values share the pattern, and every index table that has been built for it. Gradients flow
/// to the values.
///
/// Storage and accessors are PyTorch's. Indices are int32 or int64. When a matrix is created they
/// are copied to the device of the values and checked, and the error names the first index at
/// fault.
class SparseMatrix {
 public:
  SparseMatrix() = default;
  SparseMatrix(std::shared_ptr<const detail::MatrixPattern> pattern, Lazy<Tensor> values);

  /// `indices` is [sparse axes, entries] and `values` is [entries, dense axes…]. Entries may come
  /// in any order, which is kept, and entries with the same index count as their sum. Ops that need
  /// distinct entries coalesce first, as does arithmetic on integers and booleans.
  static SparseMatrix coo(const Tensor& indices, const Lazy<Tensor>& values, const Shape& shape);

  /// In a `csr` matrix, row r has the entries from `crow_indices[r]` up to `crow_indices[r + 1]`,
  /// whose columns must ascend. `csc` is the same with rows and columns exchanged.
  static SparseMatrix csr(const Tensor& crow_indices, const Tensor& col_indices,
                          const Lazy<Tensor>& values, const Shape& shape);
  static SparseMatrix csc(const Tensor& ccol_indices, const Tensor& row_indices,
                          const Lazy<Tensor>& values, const Shape& shape);

  /// `bsr` and `bsc` are the blocked forms of those two. The indices count blocks, and `values` is
  /// [blocks, block rows, block columns]. Every element of a stored block counts as an entry.
  static SparseMatrix bsr(const Tensor& crow_indices, const Tensor& col_indices,
                          const Lazy<Tensor>& values, const Shape& shape);
  static SparseMatrix bsc(const Tensor& ccol_indices, const Tensor& row_indices,
                          const Lazy<Tensor>& values, const Shape& shape);

  /// False for a matrix that is default-constructed or moved from. Any other use of one throws.
  bool defined() const { return pattern_ != nullptr; }

  /// `layout` returns the storage format, and `block_size` the size of its blocks.
  SparseLayout layout() const;
  BlockSize block_size() const;
  /// `shape` returns the sizes of the `sparse_dim` sparse axes, followed by those of the
  /// `dense_dim` dense axes. `ndim` is their total.
  Shape shape() const;
  int ndim() const { return shape().rank(); }
  int sparse_dim() const;
  int dense_dim() const { return ndim() - sparse_dim(); }
  /// Returns the number of stored entries, or of blocks.
  std::int64_t nnz() const;
  /// `dtype` and `device` are those of the values.
  DType dtype() const { return values_.dtype(); }
  Device device() const { return values_.device(); }

  /// `values`, `indices`, `crow_indices`, `col_indices`, `ccol_indices` and `row_indices` return
  /// the stored arrays, in entry order. Indices are int64. Asking for those of another layout
  /// throws.
  Lazy<Tensor> values() const { return values_; }
  Tensor indices() const;
  Tensor crow_indices() const;
  Tensor col_indices() const;
  Tensor ccol_indices() const;
  Tensor row_indices() const;

  /// Whether the entries are known to be sorted and distinct. Only a COO matrix can be uncoalesced.
  bool is_coalesced() const;
  /// Sorts the entries, and sums those that repeat an index. Stored zeros stay.
  SparseMatrix coalesce() const;

  /// Returns a matrix with this pattern and new values, one for each entry. For COO, their dense
  /// axes may differ. It reuses the pattern's tables, so prefer it when only the values change.
  SparseMatrix replace(const Lazy<Tensor>& values) const;
  /// Sums repeated entries, then applies `function` to the lazy values. Absent entries stay absent.
  template <class Function>
  SparseMatrix map(const Function& function) const {
    const SparseMatrix distinct = without_repeats();
    return distinct.replace(function(distinct.values()));
  }

  /// Returns a coalesced matrix in `layout`. A blocked matrix keeps its block size by default;
  /// converting any other to BSR or BSC needs one.
  SparseMatrix to(SparseLayout layout) const;
  SparseMatrix to(SparseLayout layout, BlockSize block) const;
  /// Casts the values.
  SparseMatrix to(DType dtype) const;
  /// Moves the matrix to a device. `cpu` and `cuda` are short forms.
  SparseMatrix to(Device device) const;
  SparseMatrix cpu() const { return to(Device::cpu()); }
  SparseMatrix cuda(int index = 0) const { return to(Device::cuda(index)); }

  /// Returns the transpose, which shares the indices: CSR becomes CSC, and BSR becomes BSC.
  SparseMatrix t() const;
  /// Returns the matrix as a lazy dense tensor.
  Lazy<Tensor> to_dense() const;

 private:
  friend const detail::MatrixPattern& detail::pattern_of(const SparseMatrix& m);

  const detail::MatrixPattern& pattern() const;
  SparseMatrix without_repeats() const;

  std::shared_ptr<const detail::MatrixPattern> pattern_;
  Lazy<Tensor> values_;
};

}  // namespace espalier

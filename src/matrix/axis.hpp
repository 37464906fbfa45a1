// Where a sparse matrix's entries lie along one axis.
#pragma once

#include "matrix/balance.hpp"

namespace espalier::detail {

/// An axis has two forms: an index for each entry, as in COO, and the entries at each index, as in
/// CSR. It is given one, and builds the other on first use. Patterns share their axes, which is why
/// a transpose is free.
class MatrixAxis {
 public:
  /// `index` is int32. If it is `sorted`, grouping it needs no sort. If it consists of several
  /// `copies` of one axis, as in a block-diagonal matrix, each is load-balanced as that axis would
  /// be.
  MatrixAxis(i64 size, i64 entries, BufferPtr index, bool sorted, i64 copies = 1);
  /// Compressed: the entries at each index are consecutive.
  MatrixAxis(i64 entries, Groups groups);

  i64 size() const { return size_; }
  Device device() const { return device_; }

  const BufferPtr& index() const;
  /// From each entry to its index.
  const ir::RelationPtr& lookup() const;
  const Groups& groups() const;
  /// The groups, load-balanced for reduction. Each entry counts as `span` members, such as the
  /// columns of a block.
  const BalancedGroups& balanced(i64 span = 1) const;

 private:
  i64 size_, entries_, copies_ = 1;
  Device device_;
  bool sorted_ = true;
  Once<BufferPtr> index_;
  Once<ir::RelationPtr> lookup_;
  Once<Groups> groups_;
  Memo<i64, BalancedGroups> balanced_;
};

using MatrixAxisPtr = std::shared_ptr<const MatrixAxis>;

/// See `kernels::SpreadIndices`.
BufferPtr spread_indices(const Buffer& of_blocks, i64 blocks, i64 volume, i64 size, i64 stride);

}  // namespace espalier::detail

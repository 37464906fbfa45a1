// Rows gathered into groups: by item, by voxel, or by a user's index.
#pragma once

#include <string_view>
#include <vector>

#include "espalier/core/dtype.hpp"
#include "ir/relation.hpp"

namespace espalier::detail {

/// Groups in CSR form. Group g has the rows `members`[e] for e from `offsets`[g] to `offsets`[g +
/// 1]. If `members` is null, the row is e itself.
struct Groups {
  i64 count = 0;
  BufferPtr offsets, members;
  bool may_be_empty = true;
  /// How many groups a row may be in.
  ir::Readers readers = ir::Readers::few;

  ir::RelationPtr relation() const { return ir::csr_relation(offsets, members, readers); }
  /// From each group to its first row.
  ir::RelationPtr first() const;
};

struct GroupedVoxels {
  /// The first group of each item, followed by the total number of groups.
  std::vector<i64> item_offsets;
  /// Each group's voxel; they are sorted.
  BufferPtr coords;
  Groups groups;
  /// Each entry's group, or -1.
  BufferPtr group_of;
  /// The value that was read from the `fault` argument of `group_by_voxel`.
  int fault;
};

/// Groups `count` records of `kernels::Entry` by voxel, and consumes their buffer. There are
/// `per_row` for each source row. An entry whose item equals `items` is dropped. This synchronises
/// with the device once, and reads the device's error flag `fault` in the same download.
GroupedVoxels group_by_voxel(BufferPtr entries, i64 count, i64 items, int per_row = 1,
                             const int* fault = nullptr);

/// Converts a user's int32 or int64 indices to an int32 table, and throws unless they lie in [-1,
/// bound). This function and the next cache their results on `index`.
BufferPtr index_table(std::string_view op, const Buffer& index, DType dtype, i64 count, i64 bound);
Groups group_by_index(std::string_view op, const Buffer& index, DType dtype, i64 count, i64 bound);
/// For each value below `bound`, the positions in `table` that hold it. It is cached on the table.
Groups group_by_table(const Buffer& table, i64 count, i64 bound);

}  // namespace espalier::detail

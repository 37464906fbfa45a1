// Rows gathered into groups: by item, by voxel, or by a user's index.
#pragma once

#include <string_view>
#include <vector>

#include "espalier/core/dtype.hpp"
#include "ir/relation.hpp"

namespace espalier::detail {

/// Group g has the rows `members`[e], or else e, for e from `offsets`[g] to `offsets`[g + 1].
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
  /// Each item's first group, and last the number of groups.
  std::vector<i64> item_offsets;
  /// Each group's voxel; they are sorted.
  BufferPtr coords;
  Groups groups;
  /// Each entry's group, or -1.
  BufferPtr group_of;
  int fault;
};

/// Groups `count` of `kernels::Entry`, `per_row` for each source row, and gives the buffer up.
/// Those of the item `items` are dropped. The host waits once, and reads `fault` in the same wait.
GroupedVoxels group_by_voxel(BufferPtr entries, i64 count, i64 items, int per_row = 1,
                             const int* fault = nullptr);

/// A user's int32 or int64 indices as a table, once they are known to lie in [-1, bound). What
/// these two build is kept with `index`.
BufferPtr index_table(std::string_view op, const Buffer& index, DType dtype, i64 count, i64 bound);
Groups group_by_index(std::string_view op, const Buffer& index, DType dtype, i64 count, i64 bound);
/// The places in a table that hold each number below `bound`. It is kept with the table.
Groups group_by_table(const Buffer& table, i64 count, i64 bound);

}  // namespace espalier::detail

// Transposes of index maps, for backward passes. Each is built once, on the device, and cached on
// the original table.
#pragma once

#include "coords/groups.hpp"

namespace espalier::detail {

/// Maps each source row to the row that reads it, if any. `table` may read each one at most once.
ir::RelationPtr inverse_of(const Buffer& table, i64 rows, i64 source_rows);

/// Splits groups of any length for a two-stage reduction. `runs` groups the members into runs of
/// bounded length, and `groups` groups those runs.
struct GroupedRuns {
  Groups runs, groups;
};
GroupedRuns in_runs(const Groups& groups, i64 members);

/// A CSR relation in COO form.
struct Entries {
  i64 count;
  /// From each entry to its source, and to its row.
  ir::RelationPtr sources, rows;
};
Entries entries_of(const ir::Relation& list, i64 rows, i64 source_rows);

/// The table of the transposed convolution: the same pairs and taps, with input and output swapped.
ir::RelationPtr transposed_taps(const ir::Relation& table, i64 rows, i64 source_rows);

}  // namespace espalier::detail

// The transposes of tables and lists. Each is built once, on the device, and kept with its table.
#pragma once

#include "coords/groups.hpp"

namespace espalier::detail {

/// For a table that reads each source row once at most: from each of those to its reader, if any.
ir::RelationPtr inverse_of(const Buffer& table, i64 rows, i64 source_rows);

/// Groups of any length, as runs of a bounded one and as groups of those runs.
struct GroupedRuns {
  Groups runs, groups;
};
GroupedRuns in_runs(const Groups& groups, i64 members);

/// A CSR relation, entry by entry.
struct Entries {
  i64 count;
  /// From each entry to its source, and to its row.
  ir::RelationPtr sources, rows;
};
Entries entries_of(const ir::Relation& list, i64 rows, i64 source_rows);

/// The table of the convolution that goes the other way, over the same pairs with the same taps.
ir::RelationPtr transposed_taps(const ir::Relation& table, i64 rows, i64 source_rows);

}  // namespace espalier::detail

// Load balancing: reduces groups of very different sizes, with about equal work for each thread.
#pragma once

#include "coords/groups.hpp"
#include "espalier/core/options.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

/// A short group is reduced whole, inside the kernel that uses the result. A long group is reduced
/// beforehand in two stages: its runs are reduced in parallel, and then their partial results.
class BalancedGroups {
 public:
  BalancedGroups() = default;
  /// Members come `span` at a time; see `ir::RelationForm`. This may synchronise with the device,
  /// to find the long groups. If the groups are `copies` repeats of the same ones, which of them
  /// count as long does not depend on `copies`.
  BalancedGroups(Groups groups, i64 members, i64 span = 1, i64 copies = 1);

  /// Reduces `terms`, which has a row of `width` for each member, to a row for each group, in the
  /// register type of `terms`. An empty group gives 0, or 1 for `prod`.
  Value fold(const Value& terms, i64 width, Reduction op) const;

 private:
  Groups groups_;
  ir::RelationPtr short_rows_;
  i64 runs_ = 0, longs_ = 0;
  ir::RelationPtr members_of_run_, runs_of_long_, long_of_group_;
  BufferPtr is_long_;
};

}  // namespace espalier::detail

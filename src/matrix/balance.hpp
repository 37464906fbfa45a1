// Folding groups of very different sizes, with about as much work for each thread.
#pragma once

#include "coords/groups.hpp"
#include "espalier/core/options.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

/// Brief groups are folded whole, in the kernel that uses the result. Each long one is folded
/// beforehand: first its runs, side by side, and then their results.
class BalancedGroups {
 public:
  BalancedGroups() = default;
  /// Members come `span` at a time; see `RelationForm`. The host waits to learn of long groups.
  /// Among `copies` of the same groups, the same ones are long for any number of copies.
  BalancedGroups(Groups groups, i64 members, i64 span = 1, i64 copies = 1);

  /// A row of `width` for each group, in the register type of `terms`, which has one for each
  /// member. With no members it is 0, or for `prod` 1.
  Value fold(const Value& terms, i64 width, Reduction op) const;

 private:
  Groups groups_;
  ir::RelationPtr short_rows_;
  i64 runs_ = 0, longs_ = 0;
  ir::RelationPtr members_of_run_, runs_of_long_, long_of_group_;
  BufferPtr is_long_;
};

}  // namespace espalier::detail

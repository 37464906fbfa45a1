// A convolution's map for its result rows' children.
#pragma once

#include "ir/relation.hpp"

namespace espalier::detail {

struct ChildTaps {
  /// Each child reads what its parent does, in the segment of its number.
  ir::RelationPtr taps;
  /// From each child to that number.
  ir::RelationPtr numbers;
};

/// `table` has `parents` rows. `slots` has the slot of each of `rows` children, of which a parent
/// can have `children`; it keeps what this builds.
ChildTaps child_taps(const ir::Relation& table, i64 parents, const Buffer& slots, i64 rows,
                     i64 children);

}  // namespace espalier::detail

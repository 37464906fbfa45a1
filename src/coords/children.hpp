// The index map for a convolution whose result is then subdivided. It computes only the children
// that are kept, each from its parent's neighbours.
#pragma once

#include "ir/relation.hpp"

namespace espalier::detail {

struct ChildTaps {
  /// Each child reads the same source rows as its parent, in the segment for its child number.
  ir::RelationPtr taps;
  /// Maps each child to its number among its parent's possible children.
  ir::RelationPtr numbers;
};

/// `table` is the convolution's table, with `parents` rows. `slots` gives, for each of `rows`
/// children, parent · `children` + child number. The result is cached on `slots`.
ChildTaps child_taps(const ir::Relation& table, i64 parents, const Buffer& slots, i64 rows,
                     i64 children);

}  // namespace espalier::detail

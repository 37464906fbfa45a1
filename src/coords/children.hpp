// The index map for a convolution whose result is then subdivided. It computes only the children
// that are kept, each from its parent's neighbours.
#pragma once

#include "ir/relation.hpp"
#include "passes/passes.hpp"

namespace espalier::detail {

/// `table` is the convolution's table, with `parents` rows. `slots` gives, for each of `rows`
/// children, parent · `children` + child number. The result is cached on `slots`.
passes::ChildMaps child_taps(const ir::Relation& table, i64 parents, const Buffer& slots, i64 rows,
                             i64 children);

}  // namespace espalier::detail

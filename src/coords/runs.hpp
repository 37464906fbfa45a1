// Items as runs of consecutive rows.
#pragma once

#include "coords/selection.hpp"

namespace espalier::detail {

/// Selects `lengths[i]` rows from row `starts[i]` of each item i. The ranges must be within bounds.
/// The result has no voxels.
Selection select_runs(const Layout& layout, const std::vector<i64>& starts,
                      const std::vector<i64>& lengths);

/// A relation in which each row of item i reads itself, at tap i only, so that a GatherGemm applies
/// a different weight to each item. `taps` must be at least the number of items.
ir::RelationPtr items_as_taps(const Layout& layout, i64 taps);
/// The same relation as a table. That form is differentiable, but has an entry for every row and
/// tap.
ir::RelationPtr items_as_table(const Layout& layout, i64 taps);

}  // namespace espalier::detail

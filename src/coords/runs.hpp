// Items as runs of consecutive rows.
#pragma once

#include "coords/selection.hpp"

namespace espalier::detail {

/// `lengths[i]` rows from row `starts[i]` of each item i, all within range. They have no voxels.
Selection select_runs(const Layout& layout, const std::vector<i64>& starts,
                      const std::vector<i64>& lengths);

/// Each row of item i reads itself, at tap i alone. There are `taps`, at least one for each item.
ir::RelationPtr items_as_taps(const Layout& layout, i64 taps);
/// The same as a table, which has a derivative but an entry for every row and tap.
ir::RelationPtr items_as_table(const Layout& layout, i64 taps);

}  // namespace espalier::detail

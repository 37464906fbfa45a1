// The rules that choose the shapes of blocks. Those of products are in product_tiling.hpp.
#pragma once

#include <string>

#include "codegen/kernel.hpp"

namespace espalier::detail::codegen {

struct Tiling {
  Blocking blocking;
  /// The skeleton's template arguments after the first.
  std::string parameters;
  Packing packing;
  SplitLimit split;
};

/// `lanes` elements go to a thread at a time.
Tiling tile_flat(const Target& target, int lanes);
/// `width` is that of the widest row that the kernel passes over; it reads about `reach` source
/// rows for each of its own.
Tiling tile_rows(const Target& target, i64 width, int lanes, i64 reach);

/// A GPU's block that has one row, or one of a row's `windows`. It is a `groups_per_row` of teams,
/// which take the row's entries in turn.
struct RowThreadGroups {
  int thread_group, groups_per_row;
  i64 windows = 1;
};

/// Unless the kernel needs `whole_rows`, a wide row is split into windows, for more blocks.
RowThreadGroups row_thread_groups(i64 width, int lanes, bool whole_rows);
Tiling tile_shared_row(const RowThreadGroups& shape, int lanes);

}  // namespace espalier::detail::codegen

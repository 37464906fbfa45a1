// The rules that choose the shapes of blocks. Those of products are in product_tiling.hpp.
#pragma once

#include <string>

#include "emit/kernel.hpp"

namespace espalier::detail {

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

/// A GPU's block that has one row, or one of a row's `windows`. It is a `crew` of teams, which take
/// the row's entries in turn.
struct CrewShape {
  int team, crew;
  i64 windows = 1;
};

/// Unless the kernel needs `whole_rows`, a wide row is split into windows, for more blocks.
CrewShape crew_shape(i64 width, int lanes, bool whole_rows);
Tiling tile_crew(const CrewShape& shape, int lanes);

}  // namespace espalier::detail

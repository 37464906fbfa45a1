// Converts a convolution's index map, [taps, rows], to a list of the pairs that are present.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// Flags the taps that a position has, and writes their number to `counts` at its result row.
struct MarkPairs {
  ES_TASK(MarkPairs, "coords/pairs.hpp");
  const int *table, *order;
  i64 rows, taps;
  u8* present;
  int* counts;

  ES_FN void operator()(i64 at) const {
    int count = 0;
    for (i64 tap = 0; tap < taps; ++tap)
      count += present[tap * rows + at] = table[tap * rows + at] >= 0;
    counts[order != nullptr ? order[at] : at] = count;
  }
};

/// Lists the pairs' source rows tap by tap, and in `members` the pairs of each result row. `places`
/// and `offsets` are the exclusive prefix sums of `MarkPairs`' flags and counts.
struct ListPairs {
  ES_TASK(ListPairs, "coords/pairs.hpp");
  const int *table, *order, *places, *offsets;
  i64 rows, taps;
  int *sources, *tap_starts, *members;

  ES_FN void operator()(i64 at) const {
    int next = offsets[order != nullptr ? order[at] : at];
    for (i64 tap = 0; tap < taps; ++tap) {
      const int source = table[tap * rows + at], pair = places[tap * rows + at];
      if (at == 0) tap_starts[tap] = pair;
      if (source >= 0) sources[members[next++] = pair] = source;
    }
    if (at == 0) tap_starts[taps] = places[taps * rows];
  }
};

}  // namespace espalier::kernels

// Builds index maps from a user's tensor of row numbers.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// Copies int32 or int64 indices, and records in `fault` the first that is outside [-1, bound).
struct CheckIndex {
  ES_TASK(CheckIndex, "coords/index.hpp");
  const int* narrow;
  const i64* wide;
  i64 bound;
  int *table, *fault;

  ES_FN void operator()(i64 at) const {
    const i64 index = narrow != nullptr ? narrow[at] : wide[at];
    if (index < -1 || index >= bound) lower_to(fault, int(at));
    table[at] = int(index);
  }
};

/// Makes entries that sort by the index in `table`. Those whose index is -1 come first.
struct IndexEntries {
  ES_TASK(IndexEntries, "coords/index.hpp");
  const int* table;
  Entry* entries;

  ES_FN void operator()(i64 at) const { entries[at] = {0, table[at], int(at)}; }
};

struct IndexOffsets {
  ES_TASK(IndexOffsets, "coords/index.hpp");
  const Entry* sorted;
  i64 count;
  int* offsets;

  ES_FN void operator()(i64 index) const {
    offsets[index] =
        int(partition_point(0, count, [&](i64 at) { return sorted[at].item < index; }));
  }
};

}  // namespace espalier::kernels

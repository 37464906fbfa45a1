// Builds the transposes of index maps, which list the result rows that read each source row.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// The row of a CSR list that each entry belongs to, or -1.
struct RowsOfEntries {
  ES_TASK(RowsOfEntries, "coords/transpose.hpp");
  const int* offsets;
  i64 rows;
  int* row_of;

  ES_FN void operator()(i64 entry) const {
    const i64 row = partition_point(0, rows + 1, [&](i64 r) { return offsets[r] <= entry; }) - 1;
    row_of[entry] = row < rows ? int(row) : -1;
  }
};

/// Copies each entry's source row. An entry that belongs to no row may be uninitialised, and gets
/// -1.
struct SourcesOfEntries {
  ES_TASK(SourcesOfEntries, "coords/transpose.hpp");
  const int *row_of, *listed;
  int* source_of;

  ES_FN void operator()(i64 entry) const {
    source_of[entry] = row_of[entry] < 0 ? -1 : listed[entry];
  }
};

/// Cuts the groups of a CSR list into runs, at every `longest`th entry. The first `groups` + 1
/// indices write the groups' own boundaries to `run_offsets`, and the others write the cuts.
struct CutGroups {
  ES_TASK(CutGroups, "coords/transpose.hpp");
  const int* offsets;
  i64 groups, longest;
  int *run_offsets, *first_runs;

  ES_FN void operator()(i64 index) const {
    if (index <= groups) {
      first_runs[index] = int(index + offsets[index] / longest);
      run_offsets[first_runs[index]] = offsets[index];
    } else {
      const i64 cut = index - groups, entry = cut * longest;
      const i64 before = partition_point(0, groups + 1, [&](i64 g) { return offsets[g] < entry; });
      run_offsets[before + cut - 1] = int(entry);
    }
  }
};

/// A convolution reads each source row at most once for each tap, so no two threads write the same
/// element of `readers`.
struct TransposeTaps {
  ES_TASK(TransposeTaps, "coords/transpose.hpp");
  const int *sources, *order;
  i64 rows, source_rows, taps;
  int* readers;

  ES_FN void operator()(i64 position) const {
    const int row = order != nullptr ? order[position] : int(position);
    for (i64 tap = 0; tap < taps; ++tap) {
      const int source = sources[tap * rows + position];
      if (source >= 0) readers[tap * source_rows + source] = row;
    }
  }
};

}  // namespace espalier::kernels

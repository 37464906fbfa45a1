// Lists the terms of a product of two sparse matrices. Each index is an entry of the first, which
// meets every entry in one row of the second.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

struct CountMeetings {
  ES_TASK(CountMeetings, "matrix/product.hpp");
  const int *columns, *row_offsets;
  int* counts;

  ES_FN void operator()(i64 entry) const {
    counts[entry] = row_offsets[columns[entry] + 1] - row_offsets[columns[entry]];
  }
};

struct ListMeetings {
  ES_TASK(ListMeetings, "matrix/product.hpp");
  /// Of the first matrix.
  const int *rows, *columns;
  /// Of the second. `row_members` is null if its entries are sorted by row.
  const int *row_offsets, *row_members, *their_columns;
  const int* starts;
  int *of_left, *of_right, *term_rows, *term_columns;

  ES_FN void operator()(i64 entry) const {
    const int first = row_offsets[columns[entry]];
    for (int term = starts[entry], at = first; term < starts[entry + 1]; ++term, ++at) {
      const int other = row_members != nullptr ? row_members[at] : at;
      of_left[term] = int(entry);
      of_right[term] = other;
      term_rows[term] = rows[entry];
      term_columns[term] = their_columns[other];
    }
  }
};

}  // namespace espalier::kernels

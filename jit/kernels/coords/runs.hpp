// A table whose taps are the items.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// At each place of [items, rows]: the row if it is that item's, or -1.
struct RowsOfEachItem {
  ES_TASK(RowsOfEachItem, "coords/runs.hpp");
  const int* item_of;
  i64 rows;
  int* sources;

  ES_FN void operator()(i64 at) const {
    const i64 row = at % rows;
    sources[at] = item_of[row] == at / rows ? int(row) : -1;
  }
};

}  // namespace espalier::kernels

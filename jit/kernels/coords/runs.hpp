// Builds an index map with one tap for each batch item, in which a row has only its own item's tap.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// Fills `sources`, [items, rows], with the row where it belongs to the item, and with -1
/// elsewhere.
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

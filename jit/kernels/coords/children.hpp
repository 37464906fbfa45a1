// Sorts the children of an upsampling by their number within the parent, and then by the parent's
// position in a convolution's index map. A slot is parent row × `children` + child number.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// Makes the sort keys. Without `position_of`, a parent's position is its row.
struct ChildEntries {
  ES_TASK(ChildEntries, "coords/children.hpp");
  const int *slots, *position_of;
  int children;
  Entry* entries;
  int* numbers;

  ES_FN void operator()(i64 row) const {
    const int parent = slots[row] / children;
    numbers[row] = slots[row] % children;
    entries[row] = {u64(position_of != nullptr ? position_of[parent] : parent), numbers[row],
                    int(row)};
  }
};

struct ListChildren {
  ES_TASK(ListChildren, "coords/children.hpp");
  const Entry* sorted;
  int *order, *picks;

  ES_FN void operator()(i64 at) const {
    const Entry entry = sorted[at];
    order[at] = entry.row;
    picks[at] = int(entry.key);
  }
};

}  // namespace espalier::kernels

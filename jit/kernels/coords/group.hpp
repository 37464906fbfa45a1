// Groups sorted entries by their voxel. A dropped entry has the item `items`, and so sorts last.
// `places` is the exclusive prefix sum of the flags that `MarkFirsts` writes.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

struct MarkFirsts {
  ES_TASK(MarkFirsts, "coords/group.hpp");
  const Entry* sorted;
  i64 items;
  u8* firsts;

  ES_FN void operator()(i64 at) const {
    const Entry entry = sorted[at];
    firsts[at] = entry.item < items && (at == 0 || !entry.same_place(sorted[at - 1]));
  }
};

/// Finds each item's first group. `fault` is appended to the offsets, so that the host reads both
/// with one synchronisation.
struct GroupOffsets {
  ES_TASK(GroupOffsets, "coords/group.hpp");
  const Entry* sorted;
  const int *places, *fault;
  i64 count, items;
  int* offsets;

  ES_FN void operator()(i64 item) const {
    offsets[item] =
        places[partition_point(0, count, [&](i64 at) { return sorted[at].item < item; })];
    if (item == items) offsets[item + 1] = fault != nullptr ? *fault : kNoFault;
  }
};

/// Lists the groups in CSR form, with each group's voxel and each entry's group. Each source row
/// made `per_row` consecutive entries before the sort.
struct ListGroups {
  ES_TASK(ListGroups, "coords/group.hpp");
  const Entry* sorted;
  const int* places;
  i64 count, items;
  int per_row;
  Voxel* voxels;
  int *offsets, *members, *group_of;

  ES_FN void operator()(i64 at) const {
    const Entry entry = sorted[at];
    if (entry.item == items) return;
    const int group = places[at + 1] - 1;
    group_of[entry.row] = group;
    members[at] = entry.row / per_row;
    if (places[at] == group) {
      voxels[group] = voxel_of(entry);
      offsets[group] = int(at);
    }
    if (at + 1 == count || sorted[at + 1].item == items) offsets[group + 1] = int(at + 1);
  }
};

/// Each group's first row, or -1. Without `members`, a group's rows are consecutive.
struct FirstMembers {
  ES_TASK(FirstMembers, "coords/group.hpp");
  const int *offsets, *members;
  int* firsts;

  ES_FN void operator()(i64 group) const {
    const int start = offsets[group];
    firsts[group] = start == offsets[group + 1] ? -1 : members != nullptr ? members[start] : start;
  }
};

}  // namespace espalier::kernels

// Dividing voxels among the windows of attention.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// Gives each row the key of its window.
struct PartitionEntries {
  ES_TASK(PartitionEntries, "coords/partition.hpp");
  const Voxel* voxels;
  int size[3], shift[3];
  Entry* entries;

  ES_FN int window_of(int coordinate, int axis) const {
    const int shifted = coordinate + shift[axis];
    return shifted / size[axis] - int(shifted % size[axis] < 0);
  }

  ES_FN void operator()(i64 row) const {
    const Voxel v = voxels[row];
    const Voxel window{v.item, window_of(v.x, 0), window_of(v.y, 1), window_of(v.z, 2)};
    entries[row] = {key_of(window), v.item, int(row)};
  }
};

/// For each window of `first` and then of `second`, finds the same window in the other list, or -1.
struct PairWindows {
  ES_TASK(PairWindows, "coords/partition.hpp");
  struct Sorted {
    const Voxel* windows;
    i64 count;
  };
  Sorted first, second;
  int* partners;

  ES_FN static Entry entry_of(Voxel window) { return {key_of(window), window.item, 0}; }

  ES_FN void operator()(i64 index) const {
    const bool back = index >= first.count;
    const Entry wanted =
        entry_of(back ? second.windows[index - first.count] : first.windows[index]);
    const Voxel* others = back ? first.windows : second.windows;
    const i64 count = back ? first.count : second.count;
    const i64 at =
        partition_point(0, count, [&](i64 i) { return entry_of(others[i]).before_place(wanted); });
    partners[index] = at < count && entry_of(others[at]).same_place(wanted) ? int(at) : -1;
  }
};

}  // namespace espalier::kernels

// Checking and measuring coordinates.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// Everything that the host needs to know about new coordinates, in one struct so that it
/// synchronises only once. The fields before `offsets` start at `kNoFault`, and are atomic minima.
struct Findings {
  /// A batch with more items than this needs a second synchronisation to read its offsets.
  static constexpr int kOffsets = 1024;

  /// The bounds of (item, x, y, z). The maxima are stored complemented, which makes them minima
  /// too.
  int lowest[4], not_highest[4];
  /// The first row whose item is below the one before it, and the first that is a repeat.
  int interleaved, duplicate;

  int offsets[kOffsets];
};

/// One index is `run` rows.
struct Survey {
  ES_TASK(Survey, "coords/survey.hpp");
  const Voxel* voxels;
  i64 rows;
  i64 run;
  Findings* findings;

  ES_FN void operator()(i64 index) const {
    const i64 first = index * run, last = smaller(first + run, rows);
    constexpr int kNone = kNoFault;
    int lowest[4] = {kNone, kNone, kNone, kNone}, not_highest[4] = {kNone, kNone, kNone, kNone};
    int interleaved = kNone;
    Voxel previous = voxels[first > 0 ? first - 1 : 0];
    for (i64 row = first; row < last; ++row) {
      const Voxel voxel = voxels[row];
      const int parts[4] = {voxel.item, voxel.x, voxel.y, voxel.z};
      ES_UNROLL
      for (int axis = 0; axis < 4; ++axis) {
        lowest[axis] = smaller(lowest[axis], parts[axis]);
        not_highest[axis] = smaller(not_highest[axis], ~parts[axis]);
      }
      interleaved = smaller(interleaved, voxel.item < previous.item ? int(row) : kNone);
      previous = voxel;
    }
    ES_UNROLL
    for (int axis = 0; axis < 4; ++axis) {
      lower_to(&findings->lowest[axis], lowest[axis]);
      lower_to(&findings->not_highest[axis], not_highest[axis]);
    }
    lower_to(&findings->interleaved, interleaved);
  }
};

struct FindDuplicate {
  ES_TASK(FindDuplicate, "coords/survey.hpp");
  const Entry* sorted;
  Findings* findings;

  ES_FN void operator()(i64 at) const {
    if (at > 0 && sorted[at].same_place(sorted[at - 1])) {
      lower_to(&findings->duplicate, sorted[at].row);
    }
  }
};

/// The row at which each item starts.
struct FindOffsets {
  ES_TASK(FindOffsets, "coords/survey.hpp");
  const Voxel* voxels;
  i64 rows;
  int* offsets;

  ES_FN void operator()(i64 item) const {
    offsets[item] = int(partition_point(0, rows, [&](i64 row) { return voxels[row].item < item; }));
  }
};

/// The item of each row. One index is `run` rows.
struct FindItems {
  ES_TASK(FindItems, "coords/survey.hpp");
  const int* offsets;
  i64 items, rows, run;
  int* item_of;

  ES_FN void operator()(i64 index) const {
    const i64 first = index * run, last = smaller(first + run, rows);
    i64 item = partition_point(0, items, [&](i64 at) { return offsets[at + 1] <= first; });
    for (i64 row = first; row < last; ++row) {
      while (offsets[item + 1] <= row) ++item;
      item_of[row] = int(item);
    }
  }
};

/// The first row at which two lists differ.
struct FindDifference {
  ES_TASK(FindDifference, "coords/survey.hpp");
  const Voxel *a, *b;
  int* first;

  ES_FN void operator()(i64 row) const {
    const Voxel one = a[row], other = b[row];
    if (one.item != other.item || key_of(one) != key_of(other)) lower_to(first, int(row));
  }
};

}  // namespace espalier::kernels

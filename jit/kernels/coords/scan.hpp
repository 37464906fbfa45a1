// Exclusive prefix sums, and stream compaction by a mask.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// What is summed: flags, or else integers.
struct Addends {
  const u8* flags;
  const int* values;
  i64 count;

  ES_FN int operator[](i64 at) const { return flags != nullptr ? flags[at] : values[at]; }
};

struct SumRuns {
  ES_TASK(SumRuns, "coords/scan.hpp");
  Addends addends;
  i64 run;
  int* sums;

  ES_FN void operator()(i64 index) const {
    const i64 last = smaller(index * run + run, addends.count);
    int sum = 0;
    for (i64 at = index * run; at < last; ++at) sum += addends[at];
    sums[index] = sum;
  }
};

/// Writes the prefix sums of one run, and after the last run the total. `starts` has the sum of
/// everything before each run, and may be null if there is only one run.
struct ScanRuns {
  ES_TASK(ScanRuns, "coords/scan.hpp");
  Addends addends;
  i64 run;
  const int* starts;
  int* places;

  ES_FN void operator()(i64 index) const {
    const i64 last = smaller(index * run + run, addends.count);
    int sum = starts != nullptr ? starts[index] : 0;
    for (i64 at = index * run; at < last; ++at) {
      places[at] = sum;
      sum += addends[at];
    }
    if (last == addends.count) places[last] = sum;
  }
};

struct ListKept {
  ES_TASK(ListKept, "coords/scan.hpp");
  const u8* flags;
  const int* places;
  int* kept;

  ES_FN void operator()(i64 at) const {
    if (flags[at] != 0) kept[places[at]] = int(at);
  }
};

/// Where each batch item starts after compaction, if each of its rows had `per_row` flags.
struct KeptOffsets {
  ES_TASK(KeptOffsets, "coords/scan.hpp");
  const int *places, *starts;
  i64 per_row;
  int* offsets;

  ES_FN void operator()(i64 item) const { offsets[item] = places[starts[item] * per_row]; }
};

}  // namespace espalier::kernels

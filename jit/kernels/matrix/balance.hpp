// Load balancing for a CSR list whose groups vary in size. These tasks separate the short groups,
// of at most `run` members, from the long ones, which they cut into runs of at most `run`.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

struct MeasureGroups {
  ES_TASK(MeasureGroups, "matrix/balance.hpp");
  const int* offsets;
  int run;
  u8* is_long;
  int *short_sizes, *runs;

  ES_FN void operator()(i64 group) const {
    const int size = offsets[group + 1] - offsets[group];
    is_long[group] = size > run;
    short_sizes[group] = size > run ? 0 : size;
    runs[group] = size > run ? (size - 1) / run + 1 : 0;
  }
};

/// Lists the runs of the long groups. It is called for each group, and once more to write the
/// lists' final offsets.
struct ListRuns {
  ES_TASK(ListRuns, "matrix/balance.hpp");
  const int *offsets, *short_offsets, *longs_before, *runs_before;
  i64 groups;
  int run;
  int *long_of_group, *first_runs, *run_offsets;

  ES_FN void operator()(i64 group) const {
    const int place = longs_before[group], first = runs_before[group];
    const int runs = group < groups ? runs_before[group + 1] - first : 1;
    if (group < groups) long_of_group[group] = runs > 0 ? place : -1;
    if (runs > 0) first_runs[place] = first;
    for (int i = 0; i < runs; ++i) {
      run_offsets[first + i] = offsets[group] - short_offsets[group] + i * run;
    }
  }
};

/// Copies each member to the short groups' list or to the long groups' list.
struct PartMembers {
  ES_TASK(PartMembers, "matrix/balance.hpp");
  const int *offsets, *members, *short_offsets;
  const u8* is_long;
  i64 groups;
  int *of_short, *of_long;

  ES_FN void operator()(i64 at) const {
    const i64 group = partition_point(0, groups, [&](i64 g) { return offsets[g + 1] <= at; });
    const int member = members != nullptr ? members[at] : int(at);
    if (is_long[group]) {
      of_long[at - short_offsets[group]] = member;
    } else {
      of_short[at - offsets[group] + short_offsets[group]] = member;
    }
  }
};

}  // namespace espalier::kernels

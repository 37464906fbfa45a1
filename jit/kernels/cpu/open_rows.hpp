// The CPU's row helpers for a width that is an argument. Each gives the bits of its namesake in
// rows.hpp. The columns after the last whole run are taken one at a time.
#pragma once

#include "kernels/cpu/rows.hpp"

namespace espalier::kernels {

/// Calls `f` for the runs from column `first`, a multiple of `Lanes`, up to `last`.
template <int Lanes, class F>
ES_FN void open_runs(int first, int last, F f) {
  const auto call = [&](auto run) ES_INLINE {
    if constexpr (is_same<decltype(f(run)), void>) {
      f(run);
    } else {
      f(run)();
    }
  };
  int step = first / Lanes;
  if constexpr (!is_same<decltype(f(Run<Lanes>{})), void>) {
    for (; step + 4 <= last / Lanes; step += 4) side_by_side<4>(f, step);
  }
#pragma GCC unroll 2
  for (; step < last / Lanes; ++step) call(Run<Lanes>{step * Lanes, step});
#pragma GCC unroll 1
  for (int at = step * Lanes; at < last; ++at) call(Run<Lanes, 1>{at, step});
}

template <int Lanes, class F>
ES_FN void open_columns(ThreadGroup, int width, F f) {
  open_runs<Lanes>(0, width, f);
}

/// Collects the single columns into a row's last run, which `Inner` then takes in one step.
template <class Inner, class T>
struct OpenFold {
  Inner inner;
  int width;
  Vec<T> rest{};

  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count> run, X value) {
    if constexpr (Count == kLanes) {
      inner.add(counted(run), value);
    } else {
      rest = blend(lane_numbers() == run.at % kLanes, all<Vec<T>>(lane(value, 0)), rest);
    }
  }

  ES_FN void finish() {
    if (width % kLanes != 0) inner.add(counted({0, width / kLanes}), rest, width % kLanes);
  }

  ES_FN T total(ThreadGroup thread_group) {
    finish();
    return inner.total(thread_group);
  }

  /// A sum that is not long never reaches the end of a block.
  ES_FN Run<kLanes> counted(Run<kLanes> run) const {
    return {run.at, width > RowSum<0>::kBlockSteps * kLanes ? run.step : smaller(run.step, 1)};
  }
};

template <class Op, int Lanes, class T>
ES_FN OpenFold<Fold<Op, T>, T> open_fold(int width, T start) {
  return {fold<Op, Lanes>(start), width};
}

template <int Lanes>
ES_FN OpenFold<RowSum<0>, float> open_row_sum(ThreadGroup, int width) {
  return {{}, width};
}

struct OpenRowMean {
  OpenFold<RowMean<0>, float> about_origin;
  LaneMeans by_lane;

  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count> run, X value) {
    if (!LaneMeans::suits(about_origin.width)) return about_origin.add(run, value);
    if constexpr (Count == kLanes) by_lane.add(run, value);
  }

  ES_FN float total(ThreadGroup thread_group) {
    const int width = about_origin.width;
    if (LaneMeans::suits(width)) return by_lane.mean(width);
    about_origin.finish();
    return about_origin.inner.total(thread_group, width);
  }
};

template <int Lanes>
ES_FN OpenRowMean open_row_mean(ThreadGroup, int width) {
  return {{{}, width}, {}};
}

}  // namespace espalier::kernels

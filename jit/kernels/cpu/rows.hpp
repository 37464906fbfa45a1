// The CPU's skeletons for kernels without a product. One thread does a whole row.
#pragma once

#include "kernels/cpu/blocks.hpp"
#include "kernels/cpu/math.hpp"
#include "kernels/cpu/memory.hpp"

// The copy of the arguments tells the compiler that no store can change them.
#define ES_KERNEL(name, ...)                                                                    \
  extern "C" __attribute__((visibility("default"))) void name(const Args* arguments, i64 block, \
                                                              void* scratch) {                  \
    const Args a = *arguments;                                                                  \
    __VA_ARGS__::run(a, block, scratch);                                                        \
  }

namespace espalier::kernels {

struct Team {};
constexpr Team alone;

ES_FN i64 index_at(Team, const int* table, i64 index) { return table[index]; }

/// Calls `f` for each run of a row. Unrolling keeps the kept values of a short row in registers.
template <int Width, int Lanes, class F>
ES_FN void columns(Team, F f) {
  static_assert(Lanes == kLanes, "the compiler's target is not the one that was asked for");
  constexpr int kSteps = Width / Lanes;

#pragma GCC unroll 4
  for (int step = 0; step < kSteps; ++step) f(Run<Lanes>{step * Lanes, step});
  if constexpr (Width % Lanes != 0) f(Run<Lanes, Width % Lanes>{kSteps * Lanes, kSteps});
}

/// Likewise with no loop left, for a row that fits in the registers.
template <int Width, int Lanes, class F>
ES_FN void unrolled(Team, F f) {
  constexpr int kSteps = Width / Lanes;
  ES_UNROLL
  for (int step = 0; step < kSteps; ++step) f(Run<Lanes>{step * Lanes, step});
  if constexpr (Width % Lanes != 0) f(Run<Lanes, Width % Lanes>{kSteps * Lanes, kSteps});
}

/// A row of values that one pass leaves for the next.
template <class T, int Width>
struct Kept {
  Vec<T> runs[(Width + kLanes - 1) / kLanes];

  template <class R, class X>
  ES_FN void put(R run, X value) {
    runs[run.step] = all<Vec<T>>(value);
  }
  template <class R>
  ES_FN Vec<T> operator[](R run) const {
    return runs[run.step];
  }
};

template <class T, int Width, int Lanes, class... Start>
ES_FN Kept<T, Width> keep(Team team, Start... start) {
  Kept<T, Width> kept;
  (columns<Width, Lanes>(
       team, ES_EACH(Run<Lanes>, run) { kept.put(run, start); }),
   ...);
  return kept;
}

template <class Op, class T>
struct Fold {
  Vec<T> lanes;

  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count>, X value) {
    const Vec<T> next = map<Op>(lanes, value);
    lanes = Count == kLanes ? next : convert<T>(lane_numbers()) < Count ? next : lanes;
  }

  ES_FN T total(Team) const { return butterfly<kLanes / 2>(lanes)[0]; }

  template <int Distance>
  ES_FN static Vec<T> butterfly(Vec<T> x) {
    Vec<T> partner{};
#ifdef __clang__
    ES_UNROLL
    for (int i = 0; i < kLanes; ++i) partner[i] = x[i ^ Distance];
#else
    partner = __builtin_shuffle(x, convert<Element<decltype(x == x)>>(lane_numbers() ^ Distance));
#endif
    if constexpr (Distance > 1) {
      return butterfly<Distance / 2>(Op::at(x, partner));
    } else {
      return Op::at(x, partner);
    }
  }
};

template <class Op, int Lanes, class T>
ES_FN Fold<Op, T> fold(T start) {
  return {all<Vec<T>>(start)};
}

/// A row's statistics are a long chain of dependent instructions, which would leave the core idle.
/// So they are measured a few rows ahead, beside the work on an earlier row.
template <class Statement, int Chunk>
struct Rows {
  static constexpr int kAhead = Statement::kMeasured > 0 ? 2 : 0;

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void*) {
    const i64 last = smaller(a.rows, (block + 1) * Chunk);
    float measured[4][Statement::kMeasured + 1];
    for (i64 first = block * Chunk, r = first - kAhead; r < last; ++r) {
      if (r + kAhead < last) Statement::measure(a, r + kAhead, Team{}, measured[(r + kAhead) & 3]);
      if (r >= first) Statement::finish(a, r, Team{}, measured[r & 3]);
    }
  }
};

/// For statements in which no op cares about rows. `a.rows` counts elements.
template <class Statement, int Chunk, int Lanes>
struct Flat {
  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void*) {
    const i64 last = smaller(a.rows, (block + 1) * Chunk);
    i64 r = block * Chunk;
    for (; r + Lanes <= last; r += Lanes) Statement::run(a, r, Run<Lanes>{});
    for (; r < last; ++r) Statement::run(a, r, Run<Lanes, 1>{});
  }
};

}  // namespace espalier::kernels

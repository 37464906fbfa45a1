// The helpers that all generated prologues and epilogues call on the CPU.
//
// A row is cut into runs of `kLanes` adjacent columns, each of which is one SIMD vector. The
// generated code makes one pass over the row for each reduction, and keeps values between passes in
// `Kept`. The helpers have the same names as in cuda/rows.cuh, so that one generator serves both
// targets.
#pragma once

#include "kernels/cpu/blocks.hpp"
#include "kernels/cpu/math.hpp"
#include "kernels/cpu/memory.hpp"
#include "kernels/hooks.hpp"
#include "kernels/summation.hpp"

// The copy of the arguments tells the compiler that no store can change them.
#define ES_KERNEL(name, ...)                                            \
  extern "C" __attribute__((visibility("default"), flatten)) void name( \
      const Args* arguments, i64 block, void* scratch, i64 blocks) {    \
    const Args a = *arguments;                                          \
    run_block<__VA_ARGS__>(a, block, scratch, blocks);                  \
  }

namespace espalier::kernels {

/// A kernel that shares its rows evenly among the blocks is also told their number.
template <class Kernel, class Args>
ES_FN void run_block(const Args& a, i64 block, void* scratch, i64 blocks) {
  if constexpr (requires { Kernel::run(a, block, scratch, blocks); }) {
    Kernel::run(a, block, scratch, blocks);
  } else {
    Kernel::run(a, block, scratch);
  }
  finish_streams();
}

/// The threads that work on one row. On the CPU that is always a single thread.
struct ThreadGroup {};
constexpr ThreadGroup alone;

ES_FN i64 index_at(ThreadGroup, const int* table, i64 index) { return table[index]; }

/// Reads a table for a prefetch, whose index may be past the table's end.
ES_FN i64 index_within(const int* table, i64 index, i64 length) {
  return u64(index) < u64(length) ? table[index] : 0;
}

/// Computes `Count` runs before it stores any, so that the compiler can interleave their
/// instructions.
template <int Count, class F, class... Stores>
ES_FN void side_by_side(F f, int step, Stores... stores) {
  if constexpr (Count == 0) {
    (stores(), ...);
  } else {
    side_by_side<Count - 1>(f, step + 1, stores..., f(Run<kLanes>{step * kLanes, step}));
  }
}

/// Calls `f` for each run of a row. Unrolling lets a short row's `Kept` values stay in registers. A
/// costly `f` returns a function that does its stores, so that several runs can be interleaved.
template <int Width, int Lanes, class F>
ES_FN void columns(ThreadGroup, F f) {
  static_assert(Lanes == kLanes, "the compiler's target is not the one that was asked for");
  constexpr int kSteps = Width / Lanes;
  constexpr Run<Lanes, Width % Lanes> kRest{kSteps * Lanes, kSteps};
  if constexpr (is_same<decltype(f(Run<Lanes>{})), void>) {
#pragma GCC unroll 4
    for (int step = 0; step < kSteps; ++step) f(Run<Lanes>{step * Lanes, step});
    if constexpr (Width % Lanes != 0) f(kRest);
  } else {
    if constexpr (kSteps >= 4) {
#pragma GCC unroll 1
      for (int step = 0; step + 4 <= kSteps; step += 4) side_by_side<4>(f, step);
    }
    side_by_side<kSteps % 4>(f, kSteps / 4 * 4);
    if constexpr (Width % Lanes != 0) f(kRest)();
  }
}

/// Like `columns`, but fully unrolled, for a row that fits in the registers.
template <int Width, int Lanes, class F>
ES_FN void unrolled(ThreadGroup, F f) {
  constexpr int kSteps = Width / Lanes;
  ES_UNROLL
  for (int step = 0; step < kSteps; ++step) f(Run<Lanes>{step * Lanes, step});
  if constexpr (Width % Lanes != 0) f(Run<Lanes, Width % Lanes>{kSteps * Lanes, kSteps});
}

/// A row of values that one pass over the row saves for a later pass.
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

/// A short row is fully unrolled, since it can stay in registers only if every index is a constant.
template <class T, int Width, class F>
ES_FN void each_run(Kept<T, Width>& a, Kept<T, Width>& b, F f) {
  constexpr int kSteps = (Width + kLanes - 1) / kLanes;
  if constexpr (kSteps <= 24) {
    ES_UNROLL
    for (int step = 0; step < kSteps; ++step) f(a.runs[step], b.runs[step]);
  } else {
    for (int step = 0; step < kSteps; ++step) f(a.runs[step], b.runs[step]);
  }
}

template <class T, int Width, int Lanes, class... Start>
ES_FN Kept<T, Width> keep(ThreadGroup thread_group, Start... start) {
  Kept<T, Width> kept;
  (columns<Width, Lanes>(
       thread_group, ES_EACH(Run<Lanes>, run) { kept.put(run, start); }),
   ...);
  return kept;
}

/// A reduction within a row. Runs go alternately to two accumulators, which halves the length of
/// the dependency chain. Like the other reductions, it is the fold by `Folding` of the lanes of
/// `partial()`.
template <class Op, class T>
struct Fold {
  using Folding = Op;
  Vec<T> lanes, other;

  /// Only the first `count` lanes exist.
  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count>, X value, int count = Count) {
    const Vec<T> before = lanes, next = map<Op>(value, before);
    lanes = other;
    other = count == kLanes ? next : blend(lane_numbers() < count, next, before);
  }

  ES_FN Vec<T> partial() const { return map<Op>(lanes, other); }
  ES_FN T total(ThreadGroup) const { return butterfly<kLanes / 2>(partial())[0]; }

  template <int Distance>
  ES_FN static Vec<T> butterfly(Vec<T> x) {
    const Vec<T> partner = shuffled(x, x, [](auto at) ES_INLINE { return at ^ Distance; });
    if constexpr (Distance > 1) {
      return butterfly<Distance / 2>(map<Op>(x, partner));
    } else {
      return map<Op>(x, partner);
    }
  }
};

template <class Op, int Lanes, class T>
ES_FN Fold<Op, T> fold(T start) {
  return {all<Vec<T>>(start), all<Vec<T>>(start)};
}

/// A float sum of `Width` elements, or of any number if that is 0. A long one is summed in
/// compensated blocks: see summation.hpp.
template <int Width>
struct RowSum {
  using Folding = Plus;
  static constexpr int kBlockSteps = 64;
  static constexpr bool kLong = Width == 0 || Width > kBlockSteps* kLanes;

  // Adding to -0 changes nothing, so the compiler leaves that addition out.
  Fold<Plus, float> block{Vec<float>{}, all<Vec<float>>(-0.f)};
  Vec<float> totals{};

  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count> run, X value, int count = Count) {
    block.add(run, value, count);
    if (kLong && __builtin_expect(u32(run.step) % kBlockSteps == kBlockSteps - 1, 0)) {
      carry_over(totals, block.lanes);
      carry_over(totals, block.other);
    }
  }

  ES_FN Vec<float> partial() const {
    return (kLong ? block.lanes + totals : block.lanes) + block.other;
  }
  ES_FN float total(ThreadGroup) const { return block.butterfly<kLanes / 2>(partial())[0]; }
};

/// A row's mean, found from the differences from one of its elements, so that a common offset costs
/// no precision. See `Summation::mean`.
template <int Width>
struct RowMean {
  using Folding = Plus;
  RowSum<Width> differences;
  Vec<float> origin{};

  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count> run, X value, int count = Count) {
    if (run.step == 0) {
      // In vectors the choice needs no branch, which would be mispredicted half of the time.
      const auto a = all<Vec<float>>(lane(value, 0)), b = all<Vec<float>>(lane(value, Count - 1));
      origin = abs(a) < abs(b) ? a : b;
    }
    differences.add(run, value - origin, count);
  }

  ES_FN Vec<float> partial() const { return differences.partial(); }
  template <class T>
  ES_FN static T mean(T sum, T from, int width = Width) {
    return sum * (1.f / float(width)) + from;
  }
  ES_FN float total(ThreadGroup thread_group, int width = Width) const {
    return mean(differences.total(thread_group), float(origin[0]), width);
  }
};

/// In a short row of whole vectors, each lane measures from its own first element, which needs no
/// shuffle. The lanes' means are then added in a tree, which is exact if they are equal.
struct LaneMeans {
  static constexpr bool suits(int width) {
    return width > 0 && width % kLanes == 0 && width <= 16 * kLanes;
  }

  Vec<float> origins{}, differences = all<Vec<float>>(-0.f);

  template <class X>
  ES_FN void add(Run<kLanes> run, X value) {
    const Vec<float> terms = all<Vec<float>>(value);
    if (run.step == 0) origins = terms;
    if (run.step > 0) differences += terms - origins;
  }

  ES_FN Vec<float> shares(int width) const {
    return fma(differences, float(kLanes) / float(width), origins) * (1.f / kLanes);
  }
  ES_FN float mean(int width) const {
    return Fold<Plus, float>::butterfly<kLanes / 2>(shares(width))[0];
  }
};

template <int Width>
requires(LaneMeans::suits(Width)) struct RowMean<Width> : LaneMeans {
  using Folding = Plus;
  ES_FN Vec<float> partial() const { return shares(Width); }
  ES_FN float total(ThreadGroup) const { return mean(Width); }
};

template <int Width, int Lanes>
ES_FN RowSum<Width> row_sum(ThreadGroup) {
  return {};
}

template <int Width, int Lanes>
ES_FN RowMean<Width> row_mean(ThreadGroup) {
  return {};
}

/// Calls `f(element, run)` for the runs that cover the elements from `first` up to `last`.
template <int Lanes, class F>
ES_FN void elements(ThreadGroup, i64 first, i64 last, F f) {
  int step = 0;
#pragma GCC unroll 4
  for (; first + Lanes <= last; first += Lanes) f(first, Run<Lanes>{0, step++});
  for (; first < last; ++first) f(first, Run<Lanes, 1>{});
}

}  // namespace espalier::kernels

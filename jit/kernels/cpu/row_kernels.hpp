// The CPU's kernel templates for statements without a GEMM: elementwise ops, gathers, norms and
// reductions.
//
// In `Rows`, a block (one call of the kernel, on one thread) takes a chunk of whole rows. `Flat` is
// for purely elementwise statements, and treats the tensor as one long vector.
#pragma once

#include "kernels/cpu/booleans.hpp"
#include "kernels/cpu/open_rows.hpp"

namespace espalier::kernels {

/// Folds each of `kLanes` vectors into one lane of the result, which is left in `rows[0]`. The
/// order of the terms is that of `Fold::butterfly`, so the bits are the same.
template <class Op, int Distance = kLanes / 2, class V>
ES_FN void fold_across(V* rows) {
  ES_UNROLL
  for (int i = 0; i < Distance; ++i) {
    const V a = rows[i], b = rows[i + Distance];
    const auto half = [&](int upper) ES_INLINE {
      return shuffled(a, b, [=](auto at) ES_INLINE {
        return (at & ~Distance) + upper + (at & Distance) * (kLanes / Distance);
      });
    };
    rows[i] = Op::at(half(0), half(Distance));
  }
  if constexpr (Distance > 1) fold_across<Op, Distance / 2>(rows);
}

/// Reduces the rows from `first`, and returns a lane for each. `f(row, lane)` returns a row's fold.
template <class F>
ES_FN auto measure_rows(i64 first, i64 last, F f) {
  using Folded = decltype(f(first, 0));
  decltype(f(first, 0).partial()) rows[kLanes];
  constexpr bool kHasOrigin = requires { &Folded::origin; };
  [[maybe_unused]] Vec<float> origins{};
#pragma GCC unroll 1
  for (int i = 0; i < kLanes; ++i) {
    const Folded folded = f(smaller(first + i, last - 1), i);
    rows[i] = folded.partial();
    if constexpr (kHasOrigin) origins = lane_numbers() == i ? folded.origin : origins;
  }
  fold_across<typename Folded::Folding>(rows);
  if constexpr (kHasOrigin) return Folded::mean(rows[0], origins);
  return rows[0];
}

/// A block takes `Chunk` rows. One row's statistics, such as a norm's mean and variance, are a long
/// chain of dependent instructions that use one lane, and would leave the CPU mostly idle. So
/// `measure` finds each in turn for a batch of rows, with a lane for each row. The epilogue then
/// reads its row's lane.
template <MeasuredRowHooks Statement, int Chunk>
struct Rows {
  using Measured = typename Statement::Measured;
  static constexpr int kBatch = __is_empty(Measured) ? Chunk : kLanes;

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void*) {
    const i64 last = smaller(a.rows, (block + 1) * Chunk);
    for (i64 r = block * Chunk; r < last; r += kBatch) {
      Measured measured;
      Statement::measure(a, r, last, ThreadGroup{}, measured);
      const int count = int(smaller<i64>(kBatch, last - r));
#pragma GCC unroll 1
      for (int i = 0; i < count; ++i) Statement::epilogue(a, r + i, ThreadGroup{}, measured, i);
    }
  }
};

/// For statements in which no op depends on the row structure. `a.rows` counts elements. If `Lanes`
/// is `kByteLanes`, the statement has only booleans.
template <FlatHooks Statement, int Chunk, int Lanes>
struct Flat {
  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void*) {
    const i64 last = smaller(a.rows, (block + 1) * Chunk);
    i64 r = block * Chunk;
    constexpr int kStep = Lanes < 16 ? 2 * Lanes : Lanes;  // With AVX2, a cache line of floats.
    for (; r + kStep <= last; r += kStep) {
      Statement::run(a, r, Run<Lanes>{});
      if constexpr (kStep > Lanes) Statement::run(a, r, Run<Lanes>{Lanes});
    }
    for (; r < last; ++r) Statement::run(a, r, Run<kLanes, 1>{});
  }
};

/// `Flat` for a statement such as `erf`, whose chain of dependent instructions is longer than the
/// core can look ahead. It computes several vectors before it stores any, so that the compiler can
/// interleave their chains.
template <InterleavedFlatHooks Statement, int Chunk, int Lanes>
struct InterleavedFlat {
  static constexpr int kTogether = 4;

  template <int Count, class Args>
  ES_FN static void vectors(const Args& a, i64 r) {
    if constexpr (Count > 0) {
      Statement::run(a, r, Run<Lanes>{(Count - 1) * Lanes},
                     [&]() ES_INLINE { vectors<Count - 1>(a, r); });
    }
  }

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void*) {
    const i64 last = smaller(a.rows, (block + 1) * Chunk);
    i64 r = block * Chunk;
    for (; r + kTogether * Lanes <= last; r += kTogether * Lanes) vectors<kTogether>(a, r);
    for (; r < last; ++r) Statement::run(a, r, Run<Lanes, 1>{}, []() ES_INLINE {});
  }
};

}  // namespace espalier::kernels

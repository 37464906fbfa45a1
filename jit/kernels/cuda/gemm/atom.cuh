// An MMA atom multiplies one pipeline stage into the accumulators, which it keeps in each thread's
// registers. There is one for each kind of operand: float32, half, int8 and 2:4 sparse. Each has
//
//   Stage, kThreads         the shared-memory layout that it reads, and its block's size
//   expect(of_fragment)     records each 16-row fragment's tap mask, to skip absent taps
//   multiply(stage, tap)    accumulates one stage; `tap` is that stage's bit in the masks
//   for_each(f)             calls f(row, column, acc) for each of the thread's `Piece`s, which
//                           are accumulators in adjacent columns
#pragma once

#include "kernels/cuda/gemm/stage.cuh"

namespace espalier::kernels {

/// The base of the atoms, which divides a tile among `Down` by `Across` warps. Fragments that have
/// a given tap tend to be adjacent, so a warp takes every `Down`th fragment rather than a
/// contiguous range. All warps then skip about the same amount of work.
template <class Layout, int Down, int Across>
struct Warps {
  using Stage = Layout;
  static constexpr int kThreads = 32 * Down * Across;
  static constexpr int kFragments = Stage::kRows / kFragmentRows / Down;
  static constexpr int kColumns = Stage::kBlockN / Across;
  static_assert(kFragments > 0 && kColumns % 16 == 0);

  /// The tap mask of each of this warp's fragments. For other taps the fragment's rows are zeros.
  u32 taps[kFragments];

  ES_FN Warps() {
    ES_UNROLL
    for (u32& all : taps) all = ~0u;
  }

  ES_FN void expect(const u32* of_fragment) {
    ES_UNROLL
    for (int m = 0; m < kFragments; ++m) {
      taps[m] = of_fragment[m * Down + first_row() / kFragmentRows];
    }
  }

  ES_FN static u32 first_row() { return threadIdx.x / 32 % Down * kFragmentRows; }
  ES_FN static u32 first_column() { return threadIdx.x / 32 / Down * kColumns; }
  /// A thread has accumulators in two rows of each fragment `m`, one in each `half` of eight rows.
  /// This is that row's distance from the thread's first row.
  ES_FN static constexpr u32 below(int m, int half) { return m * Down * kFragmentRows + half * 8; }
  ES_FN static u32 own_row(int m, int half) {
    return first_row() + lane_number() / 4 + below(m, half);
  }
};

}  // namespace espalier::kernels

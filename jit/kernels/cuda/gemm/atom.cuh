// An engine is what multiplies a stage. It holds a thread's sums, and offers
//
//   Stage, kThreads             the layout that it reads, and the size of its block
//   expect(taps)                notes the taps that each of the tile's fragments has
//   multiply(stage, tap)        adds a stage, for the tap with that bit
//   for_each(f)                 calls f(row, column, sums) for each `Piece` of the thread's sums
//
// The rest of a product does not know which it has, so `wgmma` would be one more.
#pragma once

#include "kernels/cuda/gemm/stage.cuh"

namespace espalier::kernels {

/// A tile dealt to `Down` by `Across` warps. The fragments that have a tap tend to be adjacent, so
/// a warp takes every `Down`th, and all warps skip about as much.
template <class Layout, int Down, int Across>
struct Warps {
  using Stage = Layout;
  static constexpr int kThreads = 32 * Down * Across;
  static constexpr int kFragments = Stage::kRows / kFragmentRows / Down;
  static constexpr int kColumns = Stage::kBlockN / Across;
  static_assert(kFragments > 0 && kColumns % 16 == 0);

  /// The taps of each of this warp's fragments. For any other tap its rows are zeros.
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
  /// This thread has sums in two rows of each fragment. They are this far below the first of all.
  ES_FN static constexpr u32 below(int m, int half) { return m * Down * kFragmentRows + half * 8; }
  ES_FN static u32 own_row(int m, int half) {
    return first_row() + lane_number() / 4 + below(m, half);
  }
};

}  // namespace espalier::kernels

// The atom for float32, which uses FMAs on a register tile instead of tensor cores.
#pragma once

#include "kernels/cuda/gemm/atom.cuh"

namespace espalier::kernels {

/// A thread has up to 8 by 8 accumulators, and then reads 16 bytes of shared memory per 16 FMAs.
template <class Stage, int Down, int Across>
struct FmaAtom : Warps<Stage, Down, Across> {
  using W = Warps<Stage, Down, Across>;
  using Piece = Quad;
  static constexpr int kQuads = W::kColumns / 16;

  Quad acc[2 * W::kFragments][kQuads] = {};
  /// Where this thread starts in a stage's `rows` and `weights`.
  u32 first_chunk = pinned(Stage::place(W::own_row(0, 0) * Stage::kChunks));
  u32 first_quad = pinned(own_column(0) / 4);

  ES_FN static u32 own_column(int n) { return W::first_column() + 16 * n + lane_number() % 4 * 4; }

  ES_FN void multiply(const Stage& stage, u32 tap) {
    const Quad* weights = reinterpret_cast<const Quad*>(stage.weights) + first_quad;
#pragma unroll 1
    for (u32 chunk = 0; chunk < Stage::kChunks; ++chunk, weights += Stage::kBlockN) {
      Quad b[4][kQuads];
      ES_UNROLL
      for (int k = 0; k < 4; ++k) {
        ES_UNROLL
        for (int n = 0; n < kQuads; ++n) b[k][n] = weights[k * Stage::kBlockN / 4 + 4 * n];
      }
      // The swizzle repeats every eight rows.
      const Quad* rows = reinterpret_cast<const Quad*>(stage.rows) + (first_chunk ^ chunk);
      ES_UNROLL
      for (int m = 0; m < W::kFragments; ++m) {
        if ((this->taps[m] & tap) == 0) continue;
        const Quad upper = rows[W::below(m, 0) * Stage::kChunks];
        const Quad lower = rows[W::below(m, 1) * Stage::kChunks];
        add(acc[2 * m], upper, b);
        add(acc[2 * m + 1], lower, b);
      }
    }
  }

  ES_FN static void add(Quad (&row)[kQuads], const Quad& a, const Quad (&b)[4][kQuads]) {
    ES_UNROLL
    for (int k = 0; k < 4; ++k) {
      ES_UNROLL
      for (int i = 0; i < 4 * kQuads; ++i) {
        float& sum = row[i / 4].lanes[i % 4];
        sum = fma(a.lanes[k], b[k][i / 4].lanes[i % 4], sum);
      }
    }
  }

  template <class F>
  ES_FN void for_each(F f) const {
    ES_UNROLL
    for (int i = 0; i < 2 * W::kFragments; ++i) {
      ES_UNROLL
      for (int n = 0; n < kQuads; ++n) f(W::own_row(i / 2, i % 2), own_column(n), acc[i][n]);
    }
  }
};

}  // namespace espalier::kernels

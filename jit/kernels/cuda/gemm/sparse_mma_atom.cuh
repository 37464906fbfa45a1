// The MMA atom for a 2:4 sparse weight of a half type: `mma.sp`, on sm_80 and later. Only the A
// operand of that instruction can be sparse. So the weight is A, the source rows are B, and each
// instruction computes a transposed piece of the result: 16 outputs by 8 rows.
#pragma once

#include "kernels/cuda/gemm/half_mma_atom.cuh"

namespace espalier::kernels {

// Newer GPUs run `mma.sp` fast only with the promise that the metadata's indices ascend. PTX can
// express that promise from CUDA 12.5.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1205
#define ES_SPARSE "sp::ordered_metadata"
#else
#define ES_SPARSE "sp"
#endif

/// Adds `a`, a 16 by 32 matrix compressed to half its elements, times `b`, 32 by 8.
template <class T>
ES_FN void sparse_mma(float (&acc)[4], const u32* a, const u32* b, u32 metadata) {
  static_assert(sizeof(T) == 2 && __CUDA_ARCH__ >= 800, "this kernel is for sm_80 and later");
#define ES_MMA(type)                                                                          \
  asm volatile("mma." ES_SPARSE ".sync.aligned.m16n8k32.row.col.f32." type "." type           \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9, %10, %11}, "                \
               "{%0, %1, %2, %3}, %12, 0;"                                                    \
               : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), \
                 "r"(b[3]), "r"(metadata))
  if constexpr (is_same<T, f16>) {
    ES_MMA("f16");
  } else {
    ES_MMA("bf16");
  }
#undef ES_MMA
#undef ES_SPARSE
}

/// A stage's weights have the layout that `PackSemiStructured` writes.
template <class Stage, int Down, int Across>
struct SparseMmaAtom : Warps<Stage, Down, Across> {
  using W = Warps<Stage, Down, Across>;
  using Piece = Vec<float, 2>;
  static constexpr int kOwn = W::kColumns / 16;
  /// For 32 inputs of a column tile: the number of chunks of values, and of values plus metadata.
  static constexpr int kValues = 2 * Stage::kBlockN, kSlab = kValues + Stage::kBlockN / 4;

  float acc[2 * W::kFragments][kOwn][4] = {};
  u32 rows_at, own_values = pinned(2 * W::first_column() + lane_number()),
               own_metadata = pinned(W::first_column() + lane_number() / 4 * 2 + lane_number() % 2);

  /// B's columns 2t and 2t + 1 are the source rows t and t + 4. A warp then writes its accumulators
  /// to four adjacent rows at a time, which the swizzle of `AccumulatorRow` keeps free of
  /// conflicts.
  ES_FN SparseMmaAtom() {
    const u32 lane = lane_number(), row = W::first_row() + lane % 8 / 2 + lane % 2 * 4;
    rows_at = pinned(Stage::place(row * Stage::kChunks + lane / 8) * sizeof(Chunk));
  }

  ES_FN void multiply(const Stage& stage, u32) {
    const u32 rows = shared_address(stage.rows);
    ES_UNROLL
    for (int k = 0; k < Stage::kChunks; k += 4) {
      const Chunk* slab = stage.weights + k / 4 * kSlab;
      Chunk a[kOwn];
      u32 metadata[kOwn];
      ES_UNROLL
      for (int n = 0; n < kOwn; ++n) {
        a[n] = slab[own_values + 32 * n];
        metadata[n] = reinterpret_cast<const u32*>(slab + kValues)[own_metadata + 16 * n];
      }
      ES_UNROLL
      for (int i = 0; i < 2 * W::kFragments; ++i) {
        const Chunk b = load_matrices(
            rows + Stage::moved(rows_at, W::below(i / 2, i % 2) * Stage::kChunks + k));
        ES_UNROLL
        for (int n = 0; n < kOwn; ++n) {
          sparse_mma<typename Stage::Element>(acc[i][n], a[n].lanes, b.lanes, metadata[n]);
        }
      }
    }
  }

  template <class F>
  ES_FN void for_each(F f) const {
    ES_UNROLL
    for (int i = 0; i < 4 * W::kFragments; ++i) {
      const u32 row = W::first_row() + W::below(i / 4, i / 2 % 2) + i % 2 * 4 + lane_number() % 4;
      ES_UNROLL
      for (int n = 0; n < kOwn; ++n) {
        const float* pair = acc[i / 2][n] + i % 2;
        f(row, W::first_column() + 16 * n + lane_number() / 4 * 2, Piece{pair[0], pair[2]});
      }
    }
  }
};

}  // namespace espalier::kernels

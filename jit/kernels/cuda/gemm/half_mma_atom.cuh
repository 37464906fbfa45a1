// The MMA atom for float16, bfloat16 and TF32: `ldmatrix` and `mma.sync`, with float32
// accumulators. The int8 atom derives from it.
#pragma once

#include "kernels/cuda/gemm/atom.cuh"

namespace espalier::kernels {

/// Loads four 8 by 8 matrices of halves. Lane 8m + r passes the address of row r of matrix m.
template <bool Transposed = false>
ES_FN Chunk load_matrices(u32 row) {
  Chunk x;
#define ES_LDMATRIX(form)                                                                 \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(x.lanes[0]), "=r"(x.lanes[1]), "=r"(x.lanes[2]), "=r"(x.lanes[3])   \
               : "r"(row)                                                                 \
               : "memory")
  if constexpr (Transposed) {
    ES_LDMATRIX(".trans");
  } else {
    ES_LDMATRIX("");
  }
#undef ES_LDMATRIX
  return x;
}

/// Rounds a float32 to TF32, which has 10 bits of fraction. Tensor cores would truncate it.
ES_FN u32 to_tf32(u32 bits) {
#if __CUDA_ARCH__ >= 800
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(view<float>(bits)));
#endif
  return bits;
}

/// `load_matrices` for operands of the type `T`. Each row of a matrix has 16 bytes.
template <class T>
ES_FN Chunk load_operand(u32 row) {
  const Chunk x = load_matrices(row);
  return generate<4>([&](int i) { return is_same<T, float> ? to_tf32(x.lanes[i]) : x.lanes[i]; });
}

/// Adds `a`, 16 by 16, times `b`, 16 by 8. In TF32, which `T` = float stands for, k is 8.
template <class T>
ES_FN void mma(float (&acc)[4], const u32* a, const u32* b) {
#define ES_ACC "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
#if __CUDA_ARCH__ >= 800
#define ES_MMA(k, type)                                                               \
  asm volatile("mma.sync.aligned.m16n8k" k ".row.col.f32." type "." type              \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : ES_ACC                                                               \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (is_same<T, f16>) {
    ES_MMA("16", "f16");
  } else if constexpr (is_same<T, bf16>) {
    ES_MMA("16", "bf16");
  } else {
    ES_MMA("8", "tf32");
  }
#undef ES_MMA
#else
  static_assert(is_same<T, f16>, "this kernel is for sm_80 and later");
  ES_UNROLL
  for (int k = 0; k < 2; ++k) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : ES_ACC
        : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(b[k]));
  }
#endif
#undef ES_ACC
}

/// Adds `a`, 16 by 32 of `T`, times `b`, 32 by 8 of int8.
template <class T>
ES_FN void mma(int (&acc)[4], const u32* a, const u32* b) {
#if __CUDA_ARCH__ >= 800
#define ES_MMA(type)                                                                     \
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32." type                             \
               ".s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+r"(acc[0]), "+r"(acc[1]), "+r"(acc[2]), "+r"(acc[3])                  \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#else
#define ES_MMA(type)                                            \
  ES_UNROLL                                                     \
  for (int i = 0; i < 4; ++i)                                   \
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32." type     \
               ".s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"        \
               : "+r"(acc[i % 2 * 2]), "+r"(acc[i % 2 * 2 + 1]) \
               : "r"(a[i]), "r"(b[i / 2]))
#endif
  if constexpr (is_same<T, u8>) {
    ES_MMA("u8");
  } else {
    ES_MMA("s8");
  }
#undef ES_MMA
}

template <class Stage, int Down, int Across, class Acc = float>
struct HalfMmaAtom : Warps<Stage, Down, Across> {
  using W = Warps<Stage, Down, Across>;
  using Piece = Vec<float, 2>;

  Acc acc[W::kFragments][W::kColumns / 8][4] = {};
  /// The byte offsets, in a stage's `rows` and `weights`, of this lane's first `ldmatrix`
  /// addresses.
  u32 rows_at, weights_at;

  ES_FN HalfMmaAtom() {
    const u32 lane = lane_number(), row = W::first_row() + lane % 16;
    const u32 column = W::first_column() + lane / 16 * 8 + lane % 8;
    rows_at = pinned(Stage::place(row * Stage::kChunks + lane / 16) * sizeof(Chunk));
    weights_at = pinned((lane / 8 % 2 * Stage::kBlockN + column) * sizeof(Chunk));
  }

  ES_FN void multiply(const Stage& stage, u32 tap) {
    u32 all = tap, any = 0;
    ES_UNROLL
    for (const u32 mask : this->taps) all &= mask, any |= mask;
    if (all != 0) {
      multiply<2, false>(stage, tap);
    } else if ((any & tap) != 0) {
      multiply<smaller(Stage::kChunks, 4), true>(stage, tap);
    }
  }

  /// Takes `Depth` chunks of k at a time. If it `Skips`, each fragment's loads and products are
  /// behind a branch, and are enough that ptxas does not predicate them instead.
  template <int Depth, bool Skips>
  ES_FN void multiply(const Stage& stage, u32 tap) {
    using T = typename Stage::Element;
    const u32 rows = shared_address(stage.rows),
              weights = shared_address(stage.weights) + weights_at;
    ES_UNROLL
    for (int first = 0; first < Stage::kChunks; first += Depth) {
      Chunk b[Depth / 2][W::kColumns / 16];
      ES_UNROLL
      for (int k = 0; k < Depth; k += 2) {
        ES_UNROLL
        for (int n = 0; n < W::kColumns / 16; ++n)
          b[k / 2][n] =
              load_operand<T>(weights + ((first + k) * Stage::kBlockN + 16 * n) * sizeof(Chunk));
      }
      ES_UNROLL
      for (int m = 0; m < W::kFragments; ++m) {
        if (Skips && (this->taps[m] & tap) == 0) continue;
        Chunk a[Depth / 2];
        ES_UNROLL
        for (int k = 0; k < Depth; k += 2)
          a[k / 2] = load_operand<T>(
              rows + Stage::moved(rows_at, W::below(m, 0) * Stage::kChunks + first + k));
        ES_UNROLL
        for (int i = 0; i < Depth / 2 * W::kColumns / 8; ++i) {
          const int k = i / (W::kColumns / 8), n = i % (W::kColumns / 8);
          mma<T>(acc[m][n], a[k].lanes, b[k][n / 2].lanes + n % 2 * 2);
        }
      }
    }
  }

  template <class F>
  ES_FN void for_each(F f) const {
    ES_UNROLL
    for (int i = 0; i < 2 * W::kFragments; ++i) {
      ES_UNROLL
      for (int n = 0; n < W::kColumns / 8; ++n) {
        const Acc* pair = acc[i / 2][n] + i % 2 * 2;
        f(W::own_row(i / 2, i % 2), W::first_column() + 8 * n + lane_number() % 4 * 2,
          view<float>(Vec<Acc, 2>{pair[0], pair[1]}));
      }
    }
  }
};

}  // namespace espalier::kernels

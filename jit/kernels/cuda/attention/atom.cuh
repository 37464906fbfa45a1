// Attention's two GEMMs, for one warp. The tensor-core atom and the float32 atom both have
//
//   score<From, Columns>(queries, first_row, keys, scores)   scores += q kᵀ
//   gather<From>(weights, values, acc)                       acc += weights · v
//   column(n)                                                the thread's first column in piece n
//
// Both GEMMs read the tiles from column `From`, a multiple of 16. A piece is 8 columns of a warp's
// accumulators, of which a thread has two.
#pragma once

#include "kernels/cuda/attention/heads.cuh"
#include "kernels/cuda/gemm/half_mma_atom.cuh"

namespace espalier::kernels {

/// A warp's matrix of 16 · `Fragments` rows, as `mma` holds one. Element [m][n][2h + e] of a thread
/// is in row 16m + 8h + lane / 4 and column 8n + 2 (lane % 4) + e. So four threads share a row.
template <int Fragments, int Pieces>
using Spread = float[Fragments][Pieces][4];

/// A thread holds part of 2 · `Fragments` rows, and its row i is the warp's row 8i + lane / 4.
/// `column` counts from the thread's own first column.
template <int Fragments, int Pieces>
ES_FN float& element(Spread<Fragments, Pieces>& x, int i, int column) {
  return x[i / 2][column / 8][i % 2 * 2 + column % 2];
}

/// Calls `f(column, element)` for this thread's elements of its row `i`.
template <int Fragments, int Pieces, class F>
ES_FN void along(Spread<Fragments, Pieces>& x, int i, F f) {
  ES_UNROLL
  for (int j = 0; j < 2 * Pieces; ++j) {
    const int column = j / 2 * 8 + j % 2;
    f(column, element(x, i, column));
  }
}

template <int Fragments, int Pieces>
ES_FN void scale(Spread<Fragments, Pieces>& x, float factor) {
  ES_UNROLL
  for (int i = 0; i < 2 * Fragments; ++i) along(x, i, [&](int, float& each) { each *= factor; });
}

/// Rounds two floats into one word, the first into its lower half.
template <class T>
ES_FN u32 packed(const float* pair) {
#if __CUDA_ARCH__ >= 800
  u32 word;
  if constexpr (is_same<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair[1]), "f"(pair[0]));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair[1]), "f"(pair[0]));
  }
  return word;
#else
  return u32(narrow<T>(pair[0])) | u32(narrow<T>(pair[1])) << 16;
#endif
}

/// float16 or bfloat16 on `mma.sync`.
template <class T>
struct AttentionAtom {
  ES_FN static int column(int n) { return 8 * n + lane_number() % 4 * 2; }

  template <int From, int Columns, class Q, class K, int Fragments, int Pieces>
  ES_FN static void score(const Q& queries, u32 first_row, const K& keys,
                          Spread<Fragments, Pieces>& scores) {
    const u32 lane = lane_number();
    const u32 q_at = queries.address(first_row + lane % 16, lane / 16);
    const u32 k_at = keys.address(lane / 16 * 8 + lane % 8, lane / 8 % 2);
    ES_UNROLL
    for (int chunk = From / 8; chunk < pieces(From + Columns, 8); chunk += 2) {
      Chunk q[Fragments];
      ES_UNROLL
      for (int m = 0; m < Fragments; ++m) q[m] = load_matrices(Q::moved(q_at, 16 * m, chunk));
      ES_UNROLL
      for (int n = 0; n < Pieces; n += 2) {
        add(scores, n, q, load_matrices(K::moved(k_at, 8 * n, chunk)));
      }
    }
  }

  /// Two adjacent pieces of weights, once rounded to `T`, have exactly the register layout of
  /// `mma`'s A operand, so they need no shuffle.
  template <int From, class V, int Fragments, int Pieces, int AccPieces>
  ES_FN static void gather(const Spread<Fragments, Pieces>& weights, const V& values,
                           Spread<Fragments, AccPieces>& acc) {
    const u32 v_at = values.address(lane_number() % 16, lane_number() / 16);
    ES_UNROLL
    for (int piece = 0; piece < Pieces; piece += 2) {
      Chunk p[Fragments];
      ES_UNROLL
      for (int m = 0; m < Fragments; ++m) {
        p[m] = generate<4>([&](int i) { return packed<T>(weights[m][piece + i / 2] + i % 2 * 2); });
      }
      ES_UNROLL
      for (int n = 0; n < AccPieces; n += 2) {
        add(acc, n, p, load_matrices</*Transposed=*/true>(V::moved(v_at, 8 * piece, From / 8 + n)));
      }
    }
  }

  /// Accumulates `left` times `right` into pieces `n` and `n + 1`.
  template <int Fragments, int Pieces>
  ES_FN static void add(Spread<Fragments, Pieces>& to, int n, const Chunk (&left)[Fragments],
                        const Chunk& right) {
    ES_UNROLL
    for (int m = 0; m < Fragments; ++m) {
      mma<T>(to[m][n], left[m].lanes, right.lanes);
      mma<T>(to[m][n + 1], left[m].lanes, right.lanes + 2);
    }
  }
};

/// float32 on FMAs. Here a thread's part of two adjacent pieces of `acc` is four adjacent columns,
/// so that it can load the values 16 bytes at a time.
template <>
struct AttentionAtom<float> {
  ES_FN static int column(int n) { return n / 2 * 16 + lane_number() % 4 * 4 + n % 2 * 2; }

  template <class Tile>
  ES_FN static Quad quad(const Tile& tile, u32 row, u32 chunk, int down = 0) {
    return reinterpret_cast<const Quad*>(
        tile.chunks)[Tile::place(row, chunk) + down * Tile::kPitch];
  }

  template <int From, int Columns, class Q, class K, int Pieces>
  ES_FN static void score(const Q& queries, u32 first_row, const K& keys,
                          Spread<1, Pieces>& scores) {
    const u32 row = first_row + lane_number() / 4, key = lane_number() % 4 * 2;
#pragma unroll 1
    for (u32 chunk = From / 4; chunk < pieces(From + Columns, 4); ++chunk) {
      const Quad q[2] = {quad(queries, row, chunk), quad(queries, row, chunk, 8)};
      ES_UNROLL
      for (int j = 0; j < 2 * Pieces; ++j) {
        const Quad k = quad(keys, key + j % 2, chunk, j / 2 * 8);
        ES_UNROLL
        for (int i = 0; i < 8; ++i) {
          float& sum = scores[0][j / 2][i / 4 * 2 + j % 2];
          sum = fma(q[i / 4].lanes[i % 4], k.lanes[i % 4], sum);
        }
      }
    }
  }

  /// A row's weights are spread over four threads, which take turns to broadcast theirs.
  template <int From, class V, int Pieces, int AccPieces>
  ES_FN static void gather(const Spread<1, Pieces>& weights, const V& values,
                           Spread<1, AccPieces>& acc) {
#pragma unroll 1
    for (u32 holder = 0; holder < 4; ++holder) {
      ES_UNROLL
      for (int j = 0; j < 2 * Pieces; ++j) {
        const float p[2] = {__shfl_sync(~0u, weights[0][j / 2][j % 2], holder, 4),
                            __shfl_sync(~0u, weights[0][j / 2][2 + j % 2], holder, 4)};
        ES_UNROLL
        for (int n = 0; n < AccPieces; n += 2) {
          const Quad v =
              quad(values, 2 * holder + j % 2, From / 4 + 2 * n + lane_number() % 4, j / 2 * 8);
          ES_UNROLL
          for (int i = 0; i < 8; ++i) {
            float& sum = acc[0][n + i % 4 / 2][i / 4 * 2 + i % 2];
            sum = fma(p[i / 4], v.lanes[i % 4], sum);
          }
        }
      }
    }
  }
};

}  // namespace espalier::kernels

// A softmax that takes its scores a tile at a time, in a warp's registers.
#pragma once

#include "kernels/cuda/attention/cores.cuh"

namespace espalier::kernels {

/// Results below the normal floats are 0.
ES_FN float power_of_two(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// A thread has a share in 2 · `Fragments` rows. Its row i is 8i + lane / 4 of the warp's.
template <int Fragments, int SumPieces>
struct RunningSoftmax {
  static constexpr int kRows = 2 * Fragments;

  /// The largest score so far. The weights in `total` and in `sums` are relative to it.
  float largest[kRows];
  /// Of this thread's columns alone.
  float total[kRows] = {};
  Spread<Fragments, SumPieces> sums = {};

  ES_FN RunningSoftmax() {
    ES_UNROLL
    for (float& score : largest) score = kNoScore;
  }

  /// Calls `f(column, element)` for this thread's share of its row `i`.
  template <int Pieces, class F>
  ES_FN static void along(Spread<Fragments, Pieces>& x, int i, F f) {
    ES_UNROLL
    for (int j = 0; j < 2 * Pieces; ++j) f(j / 2 * 8 + j % 2, x[i / 2][j / 2][i % 2 * 2 + j % 2]);
  }

  template <int Pieces>
  ES_FN static void scale(Spread<Fragments, Pieces>& scores, float factor) {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i) along(scores, i, [&](int, float& score) { score *= factor; });
  }

  /// Leaves each of the warp's rows the first `seen(row)` of its scores.
  template <int Pieces, class Seen>
  ES_FN static void mask(Spread<Fragments, Pieces>& scores, Seen seen) {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const int limit = seen(8 * i + int(lane_number() / 4)) - int(lane_number() % 4 * 2);
      along(scores, i,
            [&](int column, float& score) { score = column < limit ? score : lowest<float>(); });
    }
  }

  /// Turns scores into weights, and rescales the sums to go with them.
  template <int Pieces>
  ES_FN void weigh(Spread<Fragments, Pieces>& scores) {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i) {
      float most = largest[i];
      along(scores, i, [&](int, float score) { most = ::fmaxf(most, score); });
      most = ::fmaxf(most, __shfl_xor_sync(~0u, most, 1));
      most = ::fmaxf(most, __shfl_xor_sync(~0u, most, 2));
      const float keep = power_of_two(largest[i] - most);
      largest[i] = most;
      total[i] *= keep;
      along(scores, i, [&](int, float& score) { total[i] += score = power_of_two(score - most); });
      along(sums, i, [&](int, float& sum) { sum *= keep; });
    }
  }

  /// Divides the sums by their weights. A row that has none gives zeros.
  ES_FN void conclude() {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i) {
      total[i] += __shfl_xor_sync(~0u, total[i], 1);
      total[i] += __shfl_xor_sync(~0u, total[i], 2);
      const float share = total[i] == 0 ? 0 : 1 / total[i];
      along(sums, i, [&](int, float& sum) { sum *= share; });
    }
  }
};

}  // namespace espalier::kernels

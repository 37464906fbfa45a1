// A softmax that takes its scores a tile at a time, in a warp's registers.
#pragma once

#include "kernels/cuda/attention/atom.cuh"

namespace espalier::kernels {

template <int Fragments, int SumPieces>
struct RunningSoftmax {
  static constexpr int kRows = 2 * Fragments;

  /// The largest score so far. The weights in `total` and in `acc` are relative to it.
  float largest[kRows];
  /// Of this thread's columns alone.
  float total[kRows] = {};
  Spread<Fragments, SumPieces> acc = {};

  ES_FN RunningSoftmax() {
    ES_UNROLL
    for (float& score : largest) score = kNoScore;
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
      along(acc, i, [&](int, float& sum) { sum *= keep; });
    }
  }

  /// Divides the sums by their weights. A row that has none gives zeros.
  ES_FN void conclude() {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i) {
      total[i] += __shfl_xor_sync(~0u, total[i], 1);
      total[i] += __shfl_xor_sync(~0u, total[i], 2);
      const float share = total[i] == 0 ? 0 : 1 / total[i];
      along(acc, i, [&](int, float& sum) { sum *= share; });
    }
  }

  /// Once it is concluded.
  ES_FN float log_total(int i) const { return total[i] == 0 ? 0 : log(total[i]) * kBitsPerNat; }
};

}  // namespace espalier::kernels

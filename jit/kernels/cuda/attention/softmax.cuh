// The online softmax of FlashAttention, which takes scores a tile at a time in a warp's registers.
// Scores are already scaled by log₂(e), so it uses powers of two.
#pragma once

#include "kernels/cuda/attention/atom.cuh"

namespace espalier::kernels {

template <int Fragments, int AccPieces>
struct RunningSoftmax {
  static constexpr int kRows = 2 * Fragments;

  /// The largest score so far. The weights in `total` and in `acc` are relative to it.
  float largest[kRows];
  /// The sum of the weights, over this thread's columns only until `conclude`.
  float total[kRows] = {};
  Spread<Fragments, AccPieces> acc = {};

  ES_FN RunningSoftmax() {
    ES_UNROLL
    for (float& score : largest) score = kNoScore;
  }

  /// Turns scores into unnormalised weights, and rescales `total` and `acc` to the new maximum.
  template <int Pieces>
  ES_FN void weigh(Spread<Fragments, Pieces>& scores) {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i) rescale_row(i, weigh_row(scores, i));
  }

  /// The first half of that, for one row. It returns the factor for `rescale_row`.
  template <int Pieces>
  ES_FN float weigh_row(Spread<Fragments, Pieces>& scores, int i) {
    float most = largest[i];
    along(scores, i, [&](int, float score) { most = ::fmaxf(most, score); });
    most = ::fmaxf(most, __shfl_xor_sync(~0u, most, 1));
    most = ::fmaxf(most, __shfl_xor_sync(~0u, most, 2));
    const float keep = power_of_two(largest[i] - most);
    largest[i] = most;
    total[i] *= keep;
    along(scores, i, [&](int, float& score) { total[i] += score = power_of_two(score - most); });
    return keep;
  }

  ES_FN void rescale_row(int i, float keep) {
    along(acc, i, [&](int, float& sum) { sum *= keep; });
  }

  /// The floats that `save` writes for each thread, 32 apart.
  static constexpr int kFloats = kRows * (2 * AccPieces + 2);

  ES_FN void save(float* to) {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i, to += 64) {
      along(acc, i, [&](int, float sum) { __stcg(to, sum), to += 32; });
      __stcg(to, largest[i]);
      __stcg(to + 32, total[i]);
    }
  }

  /// Adds what another block has saved, for other keys of the same queries.
  ES_FN void absorb(const float* from) {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i, from += 64) {
      const float theirs = __ldcg(from + 64 * AccPieces), most = ::fmaxf(largest[i], theirs);
      const float keep = power_of_two(largest[i] - most), take = power_of_two(theirs - most);
      largest[i] = most;
      along(acc, i,
            [&](int, float& sum) { sum = fma(sum, keep, __ldcg(from) * take), from += 32; });
      total[i] = fma(total[i], keep, __ldcg(from + 32) * take);
    }
  }

  /// Divides the accumulators by the row's total weight. A row that saw no key gives zeros.
  ES_FN void conclude() {
    ES_UNROLL
    for (int i = 0; i < kRows; ++i) {
      total[i] += __shfl_xor_sync(~0u, total[i], 1);
      total[i] += __shfl_xor_sync(~0u, total[i], 2);
      const float inverse_total = total[i] == 0 ? 0 : 1 / total[i];
      along(acc, i, [&](int, float& sum) { sum *= inverse_total; });
    }
  }

  /// log₂ of the row's total weight. Valid only after `conclude`.
  ES_FN float log_total(int i) const { return total[i] == 0 ? 0 : log(total[i]) * kBitsPerNat; }
};

}  // namespace espalier::kernels

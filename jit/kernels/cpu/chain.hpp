// What becomes of a product's sums on the CPU: the linear layers that follow it in the same kernel,
// and then the epilogue.
#pragma once

#include "kernels/cpu/dense.hpp"

namespace espalier::kernels {

/// Takes `Rows` rows at a time through all the followers, so that no layer between them leaves the
/// cache. A held row of `Pitch` floats has each follower's source and sums, for the later hooks.
///
/// A follower is a `Dense` with a `weight`, a prologue `start`, and its places in the held row.
template <int Rows, int Pitch, class... ChainedGemms>
struct Chain {
  using Held = float[Rows][Pitch];

  /// `acc[i]` belongs to the result's row `row_at(i)`.
  template <class Statement, class Args, int AccPitch, class RowAt>
  ES_FN static void run_epilogue(const Args& a, int rows, RowAt row_at, float (*acc)[AccPitch],
                                 Held& held) {
    for (int first = 0; first < rows; first += Rows) {
      const int count = smaller(Rows, rows - first);
      const auto follow = [&](auto follower) ES_INLINE {
        using ChainedGemm = decltype(follower);
        for (int i = 0; i < count; ++i) {
          ChainedGemm::prologue(a, row_at(first + i), ThreadGroup{}, acc[first + i], held[i],
                                held[i] + ChainedGemm::kSourceAt);
        }
        ChainedGemm::template multiply<Pitch, Pitch>(held[0] + ChainedGemm::kSourceAt, count,
                                                     ChainedGemm::weight(a),
                                                     held[0] + ChainedGemm::kAccAt);
      };
      (follow(ChainedGemms{}), ...);
      for (int i = 0; i < count; ++i) {
        Statement::epilogue(a, row_at(first + i), ThreadGroup{}, acc[first + i], held[i]);
      }
    }
  }
};

struct NoChain {
  struct Held {};

  template <class Statement, class Args, class Accumulators, class RowAt>
  ES_FN static void run_epilogue(const Args& a, int rows, RowAt row_at, Accumulators acc, Held&) {
    for (int i = 0; i < rows; ++i) Statement::epilogue(a, row_at(i), ThreadGroup{}, acc[i]);
  }
};

}  // namespace espalier::kernels

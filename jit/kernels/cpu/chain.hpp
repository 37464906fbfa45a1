// What follows a GEMM on the CPU: the chained GEMMs, which are linear layers fused into the same
// kernel, and then the epilogue.
#pragma once

#include "kernels/cpu/dense.hpp"

namespace espalier::kernels {

/// Takes `Rows` rows at a time through all the chained GEMMs, so that the intermediate layers stay
/// in cache. A `Held` row of `Pitch` floats keeps each chained GEMM's input and accumulators, which
/// later prologues and the epilogue may read.
///
/// Each chained GEMM is a generated `Dense` with a `weight`, a `prologue`, and the offsets in the
/// held row of its source, of that in its own words, and of its accumulators.
template <int Rows, int Pitch, class... ChainedGemms>
struct Chain {
  using Held = float[Rows][Pitch];
  static constexpr int kRows = Rows;

  /// `acc[i]` belongs to the result's row `row_at(i)`.
  template <class Statement, class Args, int AccPitch, class RowAt>
  ES_FN static void run_epilogue(const Args& a, int rows, RowAt row_at, float (*acc)[AccPitch],
                                 Held& held) {
    for (int first = 0; first < rows; first += Rows) {
      const int count = smaller(Rows, rows - first);
      // The GEMMs take turns to prefetch the next rows.
      int turn = 0;
      const auto expect = [&](int i) ES_INLINE {
        if constexpr (requires { Statement::expect(a, i); }) {
          if (i % sizeof...(ChainedGemms) == turn && first + Rows + i < rows)
            Statement::expect(a, row_at(first + Rows + i));
        }
      };
      const auto run_gemm = [&](auto gemm) ES_INLINE {
        using ChainedGemm = decltype(gemm);
        for (int i = 0; i < count; ++i) {
          ChainedGemm::prologue(a, row_at(first + i), ThreadGroup{}, acc[first + i], held[i],
                                held[i] + ChainedGemm::kSourceAt);
          ChainedGemm::Terms::pair_up(held[i] + ChainedGemm::kSourceAt, ChainedGemm::kIn,
                                      held[i] + ChainedGemm::kWordsAt);
        }
        ChainedGemm::template multiply<Pitch, Pitch>(held[0] + ChainedGemm::kWordsAt, count,
                                                     ChainedGemm::weight(a),
                                                     held[0] + ChainedGemm::kAccAt, expect);
        ++turn;
      };
      (run_gemm(ChainedGemms{}), ...);
      for (int i = 0; i < count; ++i) {
        Statement::epilogue(a, row_at(first + i), ThreadGroup{}, acc[first + i], held[i]);
      }
    }
  }
};

struct NoChain {
  struct Held {};
  /// All of a tile's rows go through the epilogue together.
  static constexpr int kRows = 1 << 30;

  template <class Statement, class Args, class Accumulators, class RowAt>
  ES_FN static void run_epilogue(const Args& a, int rows, RowAt row_at, Accumulators acc, Held&) {
    for (int i = 0; i < rows; ++i) Statement::epilogue(a, row_at(i), ThreadGroup{}, acc[i]);
  }
};

}  // namespace espalier::kernels

// What becomes of a product's sums on the CPU: the linear layers that follow it in the same kernel,
// and then the epilogue.
#pragma once

#include "kernels/cpu/dense.hpp"

namespace espalier::kernels {

/// Takes `Rows` rows at a time through all the followers, so that no layer between them leaves the
/// cache. A held row of `Pitch` floats has each follower's source and sums, for the later hooks.
///
/// A follower is a `Dense` with a `weight`, a prologue `start`, and its places in the held row.
template <int Rows, int Pitch, class... Followers>
struct Chain {
  using Held = float[Rows][Pitch];

  /// `sums[i]` belongs to the result's row `row_at(i)`.
  template <class Statement, class Args, int SumsPitch, class RowAt>
  ES_FN static void finish(const Args& a, int rows, RowAt row_at, float (*sums)[SumsPitch],
                           Held& held) {
    for (int first = 0; first < rows; first += Rows) {
      const int count = smaller(Rows, rows - first);
      const auto follow = [&](auto follower) ES_INLINE {
        using Follower = decltype(follower);
        for (int i = 0; i < count; ++i) {
          Follower::start(a, row_at(first + i), Team{}, sums[first + i], held[i],
                          held[i] + Follower::kSourceAt);
        }
        Follower::template multiply<Pitch, Pitch>(held[0] + Follower::kSourceAt, count,
                                                  Follower::weight(a), held[0] + Follower::kSumsAt);
      };
      (follow(Followers{}), ...);
      for (int i = 0; i < count; ++i) {
        Statement::finish(a, row_at(first + i), Team{}, sums[first + i], held[i]);
      }
    }
  }
};

struct NoChain {
  struct Held {};

  template <class Statement, class Args, class Sums, class RowAt>
  ES_FN static void finish(const Args& a, int rows, RowAt row_at, Sums sums, Held&) {
    for (int i = 0; i < rows; ++i) Statement::finish(a, row_at(i), Team{}, sums[i]);
  }
};

}  // namespace espalier::kernels

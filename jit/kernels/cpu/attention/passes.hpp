// The three passes of attention on the CPU: forward, the gradient of q, and the gradients of k and
// v. A pass is the state of one tile of own rows (see cpu/attention.hpp), and has
//
//   own, acc                   the rows' operands and accumulators, one column to a vector
//   each_own, each_other       which call `f(Operand{}, column)` for the operands of either side
//   clear(v), conclude(v, …)   called for each vector, before the first tile and after the last
//   add(meeting)               called for each streamed tile
//
// Every pass applies the scale to the queries, or in bfloat16 to the scores, and never to the keys.
// So all passes round a score identically. `kOwnsQueries` tells which side has the queries.
#pragma once

#include "kernels/cpu/attention/tile.hpp"

namespace espalier::kernels {

/// An online softmax, which takes its scores a tile at a time.
template <class Across>
struct RunningSoftmax {
  /// The largest score so far, and the sum of the weights, which are relative to it.
  Across largest, total;

  ES_FN void clear(int v) {
    largest[v] = all<Floats>(kNoScore);
    total[v] = Floats{};
  }

  /// Turns scores into unnormalised weights. The caller must multiply its accumulators by `keep`,
  /// which rescales them to the new maximum.
  template <class Meeting>
  ES_FN void weigh(const Meeting& m, Across& keep) {
    constexpr int kCount = Meeting::kCount;
    m.mask(lowest<float>());
    Floats most[kCount], added[kCount] = {};
    ES_UNROLL
    for (int v = 0; v < kCount; ++v) most[v] = largest[m.first + v];
    for (int key = 0; key < m.count; ++key) {
      ES_UNROLL
      for (int v = 0; v < kCount; ++v) {
        const Floats score = m.tile.scores[key][m.first + v];
        most[v] = score > most[v] ? score : most[v];
      }
    }
    for (int key = 0; key < m.count; ++key) {
      ES_UNROLL
      for (int v = 0; v < kCount; ++v) {
        Floats& score = m.tile.scores[key][m.first + v];
        added[v] += score = power_of_two(score - most[v]);
      }
    }
    ES_UNROLL
    for (int v = 0; v < kCount; ++v) {
      const int at = m.first + v;
      keep[at] = power_of_two(largest[at] - most[v]);
      largest[at] = most[v];
      total[at] = fma(total[at], keep[at], added[v]);
    }
  }

  /// The factor that normalises the accumulators at the end. A query that saw no key gives zeros.
  ES_FN Floats inverse_total(int v) const { return total[v] == 0 ? Floats{} : 1.f / total[v]; }

  ES_FN Floats log_total(int v) const {
    return total[v] == 0 ? Floats{} : log(total[v]) * kBitsPerNat;
  }
};

template <class S, class Across>
struct ForwardPass {
  static constexpr bool kOwnsQueries = true;

  Across own[whole_vectors(S::kHeadDim)], acc[whole_vectors(S::kWidth)];
  RunningSoftmax<Across> softmax;

  template <class F>
  ES_FN static void each_own(F f) {
    f(typename S::Queries{}, 0);
  }

  template <class F>
  ES_FN static void each_other(F f) {
    f(typename S::Keys{}, 0);
    f(typename S::Values{}, S::kSplit);
  }

  ES_FN void clear(int v) { softmax.clear(v); }

  template <class Meeting>
  ES_FN void add(const Meeting& m) {
    Across keep;
    m.template score<0, S::kHeadDim>(
        own, [&](int key, int v, Floats dot) { return m.tile.biased(key, v, dot); });
    softmax.weigh(m, keep);
    m.drop();
    m.template gather<S::kSplit, S::kWidth>(acc, [&](int v, Floats sum) { return sum * keep[v]; });
  }

  ES_FN void conclude(int v, float) {
    const Floats inverse_total = softmax.inverse_total(v);
    for (Across& column : acc) column[v] *= inverse_total;
  }
};

/// With g the result's gradient and δ = g · result, a score's gradient is its softmax weight times
/// (g · v − δ). The gradient of q is thus a softmax-weighted sum, and the same online softmax
/// computes it. That also yields each query's statistics: its largest score, δ, and log₂ of its
/// total weight.
template <class S, class Across>
struct QueriesPass {
  static constexpr bool kOwnsQueries = true;

  Across own[S::kPacked + kLanes], acc[S::kResult];
  RunningSoftmax<Across> softmax;

  template <class F>
  ES_FN static void each_own(F f) {
    f(typename S::Own{}, 0);
    f(typename S::Statistics{}, S::kPacked);
  }

  template <class F>
  ES_FN static void each_other(F f) {
    f(typename S::Other{}, 0);
  }

  ES_FN void clear(int v) { softmax.clear(v); }

  template <class Meeting>
  ES_FN void add(const Meeting& m) {
    Across keep;
    m.template score<0, S::kHeadDim>(
        own, [&](int key, int v, Floats dot) { return m.tile.biased(key, v, dot); });
    softmax.weigh(m, keep);
    m.template score<S::kSplit, S::kWidth>(own, [&](int key, int v, Floats dot) {
      return m.tile.scores[key][v] * (m.tile.dropped(key, v, dot) - own[S::kPacked][v]);
    });
    m.template gather<0, S::kHeadDim>(acc, [&](int v, Floats sum) { return sum * keep[v]; });
  }

  ES_FN void conclude(int v, float scale) {
    const Floats factor = softmax.inverse_total(v) * scale;
    for (int column = 0; column < S::kHeadDim; ++column) acc[column][v] *= factor;
    acc[S::kSplit][v] = softmax.largest[v];
    acc[S::kSplit + 1][v] = own[S::kPacked][v];
    acc[S::kSplit + 2][v] = softmax.log_total(v);
  }
};

/// The statistics from `QueriesPass` give each softmax weight from its score alone, so this pass
/// needs no online softmax.
template <class S, class Across>
struct KeysPass {
  static constexpr bool kOwnsQueries = false;

  Across own[S::kPacked], acc[S::kResult];

  template <class F>
  ES_FN static void each_own(F f) {
    f(typename S::Own{}, 0);
  }

  template <class F>
  ES_FN static void each_other(F f) {
    f(typename S::Other{}, 0);
    f(typename S::Statistics{}, S::kPacked);
  }

  ES_FN void clear(int) {}

  template <class Meeting>
  ES_FN void add(const Meeting& m) {
    const auto whole = [](int, Floats sum) { return sum; };
    m.template score<0, S::kHeadDim>(own, [&](int query, int v, Floats dot) {
      const float* statistics = m.tile.rows[query] + S::kPacked;
      return power_of_two(m.tile.biased(query, v, dot) - statistics[0] - statistics[2]);
    });
    m.mask(0);
    m.drop();
    m.template gather<S::kSplit, S::kWidth>(acc + S::kSplit, whole);
    m.template score<S::kSplit, S::kWidth>(own, [&](int query, int v, Floats dot) {
      const float delta = m.tile.rows[query][S::kPacked + 1];
      if constexpr (S::kDrops)
        return m.tile.scores[query][v] * dot - m.tile.factors[query][v] * delta;
      return m.tile.scores[query][v] * (dot - delta);
    });
    m.template gather<0, S::kHeadDim>(acc, whole);
  }

  ES_FN void conclude(int v, float scale) {
    for (int column = 0; column < S::kHeadDim; ++column) acc[column][v] *= scale;
  }
};

}  // namespace espalier::kernels

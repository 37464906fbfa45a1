// Attention on the CPU.
//
// A block takes a tile of queries, and streams their keys and values past it a few at a time. Each
// query has a lane of its own. So the softmax needs no sum across lanes, keys and values are used
// in the order in which they are stored, and a query's bits do not depend on the queries beside it.
#pragma once

#include "kernels/cpu/rows.hpp"
#include "kernels/sequences.hpp"

namespace espalier::kernels {

using Floats = Vec<float>;

/// 2^x for x up to 0, within 2 ulp. Below the normal floats it is 0. NaN passes through.
ES_FN Floats power_of_two(Floats x) {
  x = clamped(x, -127.f, 0.f);
  const Floats shifted = x + (kRounder + 127), r = x - (shifted - (kRounder + 127));
  return polynomial(r, 1.f, 0.693146978f, 0.240222421f, 0.0555073374f, 0.0096715128f,
                    0.00132647254f) *
         view<float>(view<int>(shifted) << 23);
}

/// The lanes of one half of `a` and of `b`, in turn.
template <int Half>
ES_FN Floats interleaved(Floats a, Floats b) {
#ifdef __clang__
  Floats result{};
  ES_UNROLL
  for (int i = 0; i < kLanes; ++i) result[i] = (i % 2 == 0 ? a : b)[(Half * kLanes + i) / 2];
  return result;
#else
  const Vec<int> i = lane_numbers();
  return __builtin_shuffle(a, b, (i & 1) * kLanes + ((Half * kLanes + i) >> 1));
#endif
}

/// Transposes a square of `kLanes` vectors, and multiplies each that results by `factor`.
__attribute__((noinline)) static void transpose(const Floats* from, int from_pitch, Floats* to,
                                                int to_pitch, float factor) {
  Floats x[kLanes], y[kLanes];
  ES_UNROLL
  for (int i = 0; i < kLanes; ++i) x[i] = from[i * from_pitch];
  ES_UNROLL
  for (int round = 1; round < kLanes; round *= 2) {
    ES_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      y[2 * i] = interleaved<0>(x[i], x[i + kLanes / 2]);
      y[2 * i + 1] = interleaved<1>(x[i], x[i + kLanes / 2]);
    }
    ES_UNROLL
    for (int i = 0; i < kLanes; ++i) x[i] = y[i];
  }
  ES_UNROLL
  for (int i = 0; i < kLanes; ++i) to[i * to_pitch] = x[i] * factor;
}

/// A register block is `BlockRows` keys, or columns of the result, by `Vectors` vectors of queries.
/// Those queries are a panel. A block takes `BlockHeads` heads, one after another.
template <class Statement, int TileRows, int TileKeys, int BlockRows, int Vectors, int BlockHeads>
struct Attention {
  static constexpr int kHeads = Statement::kHeads;
  static constexpr int kDepth = Statement::kDepth, kWidth = Statement::kWidth;
  static constexpr int kDepthRuns = (kDepth + kLanes - 1) / kLanes;
  static constexpr int kWidthRuns = (kWidth + kLanes - 1) / kLanes;
  static constexpr int kPanelRows = Vectors * kLanes;
  static_assert(TileRows % kPanelRows == 0 && TileKeys % BlockRows == 0 && kLanes % BlockRows == 0);

  /// One value for each query of a panel.
  using Across = Floats[Vectors];

  struct Panel {
    Across queries[kDepthRuns * kLanes], sums[kWidthRuns * kLanes];
    /// The largest score so far, and the sum of the weights, which are relative to it.
    Across largest, total;
  };

  struct Scratch {
    Floats keys[TileKeys][kDepthRuns], values[TileKeys][kWidthRuns];
    /// Scores, and then their weights.
    Across scores[TileKeys];
    /// Queries on their way in, and results on their way out.
    Floats rows[kLanes][kDepthRuns + kWidthRuns];
    Panel panels[TileRows / kPanelRows];
  };

  ES_FN static float* floats(Floats* row) { return reinterpret_cast<float*>(row); }

  /// Sets `c`[i] to `keep` · `c`[i] + Σ over k of `a`[i · Down + k · Along] · `b`[k], for the
  /// `Count` vectors from `first`. Without `keep`, `c` is not read.
  template <int Count, int Down, int Along>
  ES_FN static void multiply(const float* a, const Across* b, int depth, Across* c, int first,
                             const Floats* keep) {
    Floats block[BlockRows][Count];
    ES_UNROLL
    for (int i = 0; i < BlockRows; ++i) {
      ES_UNROLL
      for (int v = 0; v < Count; ++v) block[i][v] = keep ? c[i][first + v] * keep[v] : Floats{};
    }
#pragma GCC unroll 2
    for (i64 k = 0; k < depth; ++k) {
      ES_UNROLL
      for (int i = 0; i < BlockRows; ++i) {
        ES_UNROLL
        for (int v = 0; v < Count; ++v) {
          block[i][v] = fma(a[i * Down + k * Along], b[k][first + v], block[i][v]);
        }
      }
    }
    ES_UNROLL
    for (int i = 0; i < BlockRows; ++i) {
      ES_UNROLL
      for (int v = 0; v < Count; ++v) c[i][first + v] = block[i][v];
    }
  }

  /// Turns scores into weights. Earlier sums must be multiplied by `keep`.
  template <int Count>
  ES_FN static void weigh(Scratch& s, Panel& panel, int first, int keys, Floats* keep) {
    Floats largest[Count], total[Count] = {};
    ES_UNROLL
    for (int v = 0; v < Count; ++v) largest[v] = panel.largest[first + v];
    for (int key = 0; key < keys; ++key) {
      ES_UNROLL
      for (int v = 0; v < Count; ++v) {
        const Floats score = s.scores[key][first + v];
        largest[v] = score > largest[v] ? score : largest[v];
      }
    }
    for (int key = 0; key < keys; ++key) {
      ES_UNROLL
      for (int v = 0; v < Count; ++v) {
        Floats& score = s.scores[key][first + v];
        total[v] += score = power_of_two(score - largest[v]);
      }
    }
    ES_UNROLL
    for (int v = 0; v < Count; ++v) {
      keep[v] = power_of_two(panel.largest[first + v] - largest[v]);
      panel.largest[first + v] = largest[v];
      panel.total[first + v] = fma(panel.total[first + v], keep[v], total[v]);
    }
  }

  /// Adds the staged keys to `Count` vectors of a panel, from `first`. Under a causal mask, the
  /// panel's first query sees them up to `diagonal`.
  template <int Count>
  __attribute__((noinline)) static void add_keys(Scratch& s, Panel& panel, int first, int keys,
                                                 int diagonal) {
    for (int key = 0; key < keys; key += BlockRows) {
      multiply<Count, kDepthRuns * kLanes, 1>(floats(s.keys[key]), panel.queries, kDepth,
                                              s.scores + key, first, nullptr);
    }
    if constexpr (Statement::kCausal) {
      for (int key = diagonal < 0 ? 0 : diagonal; key < keys; ++key) {
        for (int v = first; v < first + Count; ++v) {
          const auto seen = lane_numbers() + v * kLanes >= key - diagonal;
          s.scores[key][v] = seen ? s.scores[key][v] : all<Floats>(lowest<float>());
        }
      }
    }
    Floats keep[Count];
    weigh<Count>(s, panel, first, keys, keep);
    for (int column = 0; column < kWidth; column += BlockRows) {
      multiply<Count, 1, kWidthRuns * kLanes>(floats(s.values[0]) + column, s.scores, keys,
                                              panel.sums + column, first, keep);
    }
  }

  /// One head of some of a sequence's queries.
  template <class Args>
  struct Part {
    const Args& a;
    const Sequences& sequences;
    Scratch& s;
    Span queries;
    int head;

    ES_FN i64 row_of(const Side& side, int position) const {
      return side.row<Statement::kListed>(position) * kHeads + head;
    }

    /// Calls `f(panel, vector, first position, count)` for each vector of queries.
    template <class F>
    ES_FN void each_vector(F f) const {
      for (int at = 0; at < queries.size(); at += kLanes) {
        f(s.panels[at / kPanelRows], at / kLanes % Vectors, queries.first + at,
          smaller(kLanes, queries.size() - at));
      }
    }

    ES_FN void start(Panel& panel, int v, int first, int count) const {
      for (int i = 0; i < count; ++i) {
        Statement::Q::start(a, row_of(sequences.queries, first + i), Team{}, floats(s.rows[i]));
      }
      for (int run = 0; run < kDepthRuns; ++run) {
        for (int i = count; i < kLanes; ++i) s.rows[i][run] = Floats{};
        transpose(&s.rows[0][run], kDepthRuns + kWidthRuns, &panel.queries[run * kLanes][v],
                  Vectors, float(sequences.scale));
      }
      for (Across& column : panel.sums) column[v] = Floats{};
      panel.largest[v] = all<Floats>(kNoScore);
      panel.total[v] = Floats{};
    }

    /// The first query is number `diagonal` of its sequence, counting from the first of these keys.
    ES_FN void add(Span keys, int diagonal) const {
      for (int i = 0; i < keys.size(); ++i) {
        const i64 row = row_of(sequences.keys, keys.first + i);
        Statement::K::start(a, row, Team{}, floats(s.keys[i]));
        Statement::V::start(a, row, Team{}, floats(s.values[i]));
      }
      for (int i = keys.size(); i % BlockRows != 0; ++i) {
        for (Floats& run : s.keys[i]) run = Floats{};
      }
      for (int at = 0; at < queries.size(); at += kPanelRows) {
        Panel& panel = s.panels[at / kPanelRows];
        const int rows = smaller(kPanelRows, queries.size() - at);
        const int seen =
            Statement::kCausal ? smaller(keys.size(), diagonal + at + rows) : keys.size();
        if (seen <= 0) continue;
        if (rows > kPanelRows - kLanes) {
          add_keys<Vectors>(s, panel, 0, seen, diagonal + at);
        } else {
          for (int v = 0; v * kLanes < rows; ++v) add_keys<1>(s, panel, v, seen, diagonal + at);
        }
      }
    }

    ES_FN void finish(Panel& panel, int v, int first, int count) const {
      const Floats total = panel.total[v], share = total == 0 ? Floats{} : 1.f / total;
      for (Across& column : panel.sums) column[v] *= share;
      for (int run = 0; run < kWidthRuns; ++run) {
        transpose(&panel.sums[run * kLanes][v], Vectors, &s.rows[0][run], kDepthRuns + kWidthRuns,
                  1.f);
      }
      for (int i = 0; i < count; ++i) {
        Statement::finish(a, row_of(sequences.queries, first + i), Team{}, floats(s.rows[i]));
      }
    }

    /// `before` of the sequence's queries come before these.
    ES_FN void run(Span keys, int before) const {
      const int count =
          Statement::kCausal ? smaller(keys.size(), before + queries.size()) : keys.size();
      each_vector([&](auto&&... vector) { start(vector...); });
      for (i64 at = 0; at < count; at += TileKeys) {
        add({int(keys.first + at), int(keys.first + smaller<i64>(at + TileKeys, count))},
            int(before - at));
      }
      each_vector([&](auto&&... vector) { finish(vector...); });
    }
  };

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void* scratch) {
    static_assert(sizeof(Scratch) <= Statement::kScratchBytes);
    const Sequences sequences = Statement::sequences(a);
    // Neighbouring blocks have the same heads, and so the same keys.
    const i64 positions = a.rows / kHeads, tiles = (positions + TileRows - 1) / TileRows;
    const int first_head = int(block / tiles) * BlockHeads;
    int first = int(block % tiles * TileRows);
    const int last = int(smaller<i64>(i64(first) + TileRows, positions));

    const auto ends_before = [&](i64 i) { return sequences.queries.start(i + 1) <= first; };
    for (i64 i = partition_point(0, sequences.count, ends_before); first < last; ++i) {
      const Span whole = sequences.queries.span(i), queries{first, smaller(whole.last, last)};
      for (int head = first_head; head < first_head + BlockHeads && queries.size() > 0; ++head) {
        const Part<Args> part{a, sequences, *static_cast<Scratch*>(scratch), queries, head};
        part.run(sequences.keys_of(i), first - whole.first);
      }
      first = queries.last;
    }
  }
};

}  // namespace espalier::kernels

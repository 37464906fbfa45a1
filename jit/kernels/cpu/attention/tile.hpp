// A tile of the rows that the CPU's attention streams past a block's own rows, and the two GEMMs
// with it: `score` (q kᵀ) and `gather` (weights · v).
#pragma once

#include "kernels/cpu/attention/lanes.hpp"
#include "kernels/sequences.hpp"

namespace espalier::kernels {

/// A register block is `BlockRows` of the tile's rows (in `score`) or columns (in `gather`), by up
/// to `Vectors` vectors of own rows. Those vectors make one tile of own rows.
template <class Statement, int Rows, int BlockRows, int Vectors>
struct StreamedTile {
  static_assert(Rows % BlockRows == 0 && kLanes % BlockRows == 0);

  /// One value for each row of a tile of own rows.
  using Across = Floats[Vectors];

  /// A row is [k | v], or [q | g | statistics]. The pitch is an odd number of cache lines, which
  /// spreads each column over all the sets of L1.
  static constexpr int kPitch = (Statement::kPacked / 16 + 1 | 1) * 16;

  alignas(64) float rows[Rows][kPitch];
  /// Written by `score` and read by `gather`.
  Across scores[Rows];
  /// Each score's bias, and its weight's factor under dropout.
  Across biases[Statement::kBiased ? Rows : 1], factors[Statement::kDrops ? Rows : 1];

  ES_FN Floats biased(int row, int v, Floats dot) const {
    return Statement::kBiased ? dot + biases[row][v] : dot;
  }
  ES_FN Floats dropped(int row, int v, Floats x) const {
    return Statement::kDrops ? x * factors[row][v] : x;
  }

  /// Computes one register block. Calls `end(i, v, sum)` for each of its rows i and the `Count`
  /// vectors v from `first`, where sum = Σ over k < `terms` of a[i · Down + k · Along] · b[k][v].
  template <int Count, int Down, int Along, class End>
  ES_FN static void multiply(const float* a, const Across* b, int terms, int first, End end) {
    Floats block[BlockRows][Count];
    ES_UNROLL
    for (int i = 0; i < BlockRows; ++i) {
      ES_UNROLL
      for (int v = 0; v < Count; ++v) block[i][v] = Floats{};
    }
#pragma GCC unroll 2
    for (i64 k = 0; k < terms; ++k) {
      ES_UNROLL
      for (int i = 0; i < BlockRows; ++i) {
        ES_UNROLL
        for (int v = 0; v < Count; ++v) {
          block[i][v] = fma(a[i * Down + k * Along], b[k][first + v], block[i][v]);
        }
        // GCC would otherwise start all the broadcasts at once, and spill accumulators for them.
        asm volatile("" ::);
      }
    }
    ES_UNROLL
    for (int i = 0; i < BlockRows; ++i) {
      ES_UNROLL
      for (int v = 0; v < Count; ++v) end(i, first + v, block[i][v]);
    }
  }

  /// Zeroes the rows after the first `count`, up to a whole register block.
  ES_FN void pad(int count) {
    for (int i = count; i % BlockRows != 0; ++i) __builtin_memset(rows[i], 0, sizeof rows[i]);
  }

  /// Pairs the tile's first `count` rows with `Count` vectors of own rows, from vector `first`.
  template <int Count>
  struct Meeting {
    static constexpr int kCount = Count;

    StreamedTile& tile;
    int first, count;
    /// The streamed row that has the same index in its sequence as the first row of the own tile.
    int diagonal;

    /// Sets each score to `f(row, vector, dot)`, where `dot` is over `Columns` columns from `From`.
    template <int From, int Columns, class F>
    ES_FN void score(const Across* own, F f) const {
      for (int row = 0; row < count; row += BlockRows) {
        multiply<Count, kPitch, 1>(
            tile.rows[row] + From, own + From, Columns, first,
            [&](int i, int v, Floats dot) { tile.scores[row + i][v] = f(row + i, v, dot); });
      }
    }

    /// Sets each accumulator to `kept(vector, accumulator)` plus the score-weighted sum of its
    /// column of the tile, counted from `From`. The tile is summed separately first, because small
    /// terms would be lost if they were added to a long sequence's total one by one.
    template <int From, int Width, class Kept>
    ES_FN void gather(Across* acc, Kept kept) const {
      for (int column = 0; column < Width; column += BlockRows) {
        multiply<Count, 1, kPitch>(tile.rows[0] + From + column, tile.scores, count, first,
                                   [&](int i, int v, Floats sum) {
                                     acc[column + i][v] = kept(v, acc[column + i][v]) + sum;
                                   });
      }
    }

    /// Applies dropout to the weights in `scores`, and leaves their former values in `factors`.
    ES_FN void drop() const {
      for (int row = 0; Statement::kDrops && row < count; ++row) {
        for (int v = first; v < first + Count; ++v) {
          const Floats weight = tile.scores[row][v];
          tile.scores[row][v] = tile.dropped(row, v, weight);
          tile.factors[row][v] = weight;
        }
      }
    }

    /// Sets the scores that the causal mask hides to `hidden`.
    ES_FN void mask(float hidden) const {
      if constexpr (Statement::kSight != Sight::all) {
        constexpr bool kUpTo = Statement::kSight == Sight::up_to;
        const int last = kUpTo ? count : smaller(count, diagonal + Vectors * kLanes);
        for (int row = kUpTo && diagonal > 0 ? diagonal : 0; row < last; ++row) {
          for (int v = first; v < first + Count; ++v) {
            const Vec<int> level = lane_numbers() + (v * kLanes + diagonal);
            const auto seen = kUpTo ? level >= row : level <= row;
            tile.scores[row][v] = seen ? tile.scores[row][v] : all<Floats>(hidden);
          }
        }
      }
    }
  };
};

}  // namespace espalier::kernels

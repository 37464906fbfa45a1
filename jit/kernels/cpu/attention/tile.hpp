// A tile of the rows that the CPU's attention streams past a block's own rows, and the two GEMMs
// with it: `score` (q kᵀ) and `gather` (weights · v).
#pragma once

#include "kernels/cpu/attention/lanes.hpp"
#include "kernels/cpu/terms.hpp"
#include "kernels/sequences.hpp"

namespace espalier::kernels {

/// A register block is `BlockRows` of the tile's rows (in `score`) or columns (in `gather`), by up
/// to `Vectors` vectors of own rows. Those vectors make one tile of own rows.
template <class Statement, class Terms, int Rows, int BlockRows, int Vectors>
struct StreamedTile {
  static_assert(Rows % BlockRows == 0 && kLanes % BlockRows == 0);

  /// One value for each row of a tile of own rows.
  using Across = Floats[Vectors];

  /// A row is [k | v], or [q | g | statistics]. The pitch is an odd number of cache lines, which
  /// spreads each column over all the sets of L1.
  static constexpr int kPitch = (Statement::kPacked / 16 + 1 | 1) * 16;

  /// Whether a word of `Terms` has two inputs. `score` then reads `along`, whose words have two
  /// adjacent columns. `gather` reads `down` and `paired_scores`, whose words have two adjacent
  /// rows.
  static constexpr bool kPaired = Terms::kInputs == 2;
  static constexpr int kPairedRows = kPaired ? Rows / 2 : 1;

  alignas(64) float rows[Rows][kPitch], along[2 * kPairedRows][kPaired ? kPitch / 2 : 8],
      down[kPairedRows][kPitch];
  Across paired_scores[kPairedRows];
  /// Written by `score` and read by `gather`.
  Across scores[Rows];
  /// Each score's bias, and its weight's factor under dropout.
  Across biases[Statement::kBiased ? Rows : 1], factors[Statement::kDrops ? Rows : 1];
  /// Queries would be rounded if they were scaled before they were paired, so the scores are.
  float scale;

  ES_FN Floats biased(int row, int v, Floats dot) const {
    if (kPaired) dot *= scale;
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
          block[i][v] = Terms::add(a[i * Down + k * Along], b[k][first + v], block[i][v]);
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

  /// Zeroes the rows after the first `count`, up to a whole register block, and makes the words.
  ES_FN void finish(int count, float scores_scale) {
    for (; count % BlockRows != 0; ++count) __builtin_memset(rows[count], 0, sizeof rows[0]);
    if constexpr (kPaired) {
      scale = scores_scale;
      for (int i = 0; i < count; ++i) Terms::pair_up(rows[i], Statement::kPacked, along[i]);
      for (int i = 0; i < count; i += 2) {
        for (int c = 0; c < Statement::kPacked; c += kLanes)
          write<kLanes>(down[i / 2] + c, Terms::pair(read<float, kLanes>(rows[i] + c),
                                                     read<float, kLanes>(rows[i + 1] + c)));
      }
    }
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
        multiply<Count, kPitch / Terms::kInputs, 1>(
            (kPaired ? tile.along[row] : tile.rows[row]) + From / Terms::kInputs,
            own + From / Terms::kInputs, Columns / Terms::kInputs, first,
            [&](int i, int v, Floats dot) { tile.scores[row + i][v] = f(row + i, v, dot); });
      }
    }

    /// Sets each accumulator to `kept(vector, accumulator)` plus the score-weighted sum of its
    /// column of the tile, counted from `From`. The tile is summed separately first, because small
    /// terms would be lost if they were added to a long sequence's total one by one.
    template <int From, int Width, class Kept>
    ES_FN void gather(Across* acc, Kept kept) const {
      if constexpr (kPaired) {
        for (int row = 0; row < count; row += 2) {
          for (int v = first; v < first + Count; ++v) {
            tile.paired_scores[row / 2][v] =
                Terms::pair(tile.scores[row][v], or_zero(row + 1 < count, tile.scores[row + 1][v]));
          }
        }
      }
      for (int column = 0; column < Width; column += BlockRows) {
        multiply<Count, 1, kPitch>((kPaired ? tile.down[0] : tile.rows[0]) + From + column,
                                   kPaired ? tile.paired_scores : tile.scores,
                                   (count + Terms::kInputs - 1) / Terms::kInputs, first,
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

// A tile of the rows that stream past a block's own, and its two products with them.
#pragma once

#include "kernels/cpu/attention/lanes.hpp"
#include "kernels/sequences.hpp"

namespace espalier::kernels {

/// A register block is `BlockRows` of the tile's rows, or of its columns, by up to `Vectors`
/// vectors of own rows. Those own rows are a panel.
template <class Statement, int Rows, int BlockRows, int Vectors>
struct StreamedTile {
  static_assert(Rows % BlockRows == 0 && kLanes % BlockRows == 0);

  /// One value for each row of a panel.
  using Across = Floats[Vectors];

  /// A row is [k | v], or [q | g | statistics]. Its odd number of cache lines spreads each column
  /// over all the sets of L1.
  static constexpr int kPitch = (Statement::kPacked / 16 + 1 | 1) * 16;

  alignas(64) float rows[Rows][kPitch];
  /// What the first product gives and the second takes.
  Across scores[Rows];

  /// Gives `end`(i, v, Σ over k of `a`[i · Down + k · Along] · `b`[k][v]), for the
  /// `Count` vectors from `first`.
  template <int Count, int Down, int Along, class End>
  ES_FN static void multiply(const float* a, const Across* b, int head_dim, int first, End end) {
    Floats block[BlockRows][Count];
    ES_UNROLL
    for (int i = 0; i < BlockRows; ++i) {
      ES_UNROLL
      for (int v = 0; v < Count; ++v) block[i][v] = Floats{};
    }
#pragma GCC unroll 2
    for (i64 k = 0; k < head_dim; ++k) {
      ES_UNROLL
      for (int i = 0; i < BlockRows; ++i) {
        ES_UNROLL
        for (int v = 0; v < Count; ++v) {
          block[i][v] = fma(a[i * Down + k * Along], b[k][first + v], block[i][v]);
        }
        // GCC would otherwise start all the broadcasts at once, and spill sums to make room.
        asm volatile("" ::);
      }
    }
    ES_UNROLL
    for (int i = 0; i < BlockRows; ++i) {
      ES_UNROLL
      for (int v = 0; v < Count; ++v) end(i, first + v, block[i][v]);
    }
  }

  /// Fills the last register block of `count` rows.
  ES_FN void pad(int count) {
    for (int i = count; i % BlockRows != 0; ++i) __builtin_memset(rows[i], 0, sizeof rows[i]);
  }

  /// Where the tile's first `count` rows meet `Count` vectors of a panel, from `first`.
  template <int Count>
  struct Meeting {
    static constexpr int kCount = Count;

    StreamedTile& tile;
    int first, count;
    /// Under a causal mask, the panel's first row has the same number as this row of the tile.
    int diagonal;

    /// Sets each score to `f`(row, vector, the dot product over `Depth` columns from `From`).
    template <int From, int Depth, class F>
    ES_FN void score(const Across* own, F f) const {
      for (int row = 0; row < count; row += BlockRows) {
        multiply<Count, kPitch, 1>(
            tile.rows[row] + From, own + From, Depth, first,
            [&](int i, int v, Floats dot) { tile.scores[row + i][v] = f(row + i, v, dot); });
      }
    }

    /// Sets each of `acc` to `kept`(vector, sum), plus its column from `From` weighted by the
    /// scores. A tile is summed by itself, since small terms would be lost in a long sequence's
    /// total.
    template <int From, int Width, class Kept>
    ES_FN void gather(Across* acc, Kept kept) const {
      for (int column = 0; column < Width; column += BlockRows) {
        multiply<Count, 1, kPitch>(tile.rows[0] + From + column, tile.scores, count, first,
                                   [&](int i, int v, Floats sum) {
                                     acc[column + i][v] = kept(v, acc[column + i][v]) + sum;
                                   });
      }
    }

    /// Puts `hidden` where a row is out of sight.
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

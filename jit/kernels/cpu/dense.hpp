// A dense matrix times a packed weight, on the CPU.
#pragma once

#include "kernels/cpu/rows.hpp"

namespace espalier::kernels {

/// A register block is `BlockRows` rows by `Vectors` vectors, and takes `Depth` inputs at a time.
/// Each sum adds its terms in the order of the inputs, so its bits depend on none of these, unless
/// it is long.
/// A weight that `Streams` is asked for a slice ahead.
template <int In, int Out, int BlockRows, int Vectors, int Depth, bool Streams>
struct Dense {
  static constexpr int kPanel = Vectors * kLanes;
  /// This many blocks each ask for a part of the next slice, which spreads the requests over time.
  static constexpr int kSharers = 8;

  /// A long sum takes each slice by itself, since small terms would be lost in its total.
  static constexpr bool kLong = In > 16384;

  /// `depth` rows of one panel.
  struct Slice {
    const float* weight;
    int depth;
    bool is_first;
  };

  template <int Rows, int InPitch, int SumsPitch>
  __attribute__((noinline)) static void add_block(const float* input, Slice slice,
                                                  const float* ahead, float* sums) {
    Vec<float> block[Rows][Vectors];
    const auto each = [&](auto f) ES_INLINE {
      ES_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        f(block[i / Vectors][i % Vectors], i / Vectors, i % Vectors * kLanes);
      }
    };
    if (In <= Depth || slice.is_first || kLong) {
      each([](auto& sum, int, int) ES_INLINE { sum = Vec<float>{}; });
    } else {
      each([&](auto& sum, i64 r, int c)
               ES_INLINE { sum = read<float, kLanes>(sums + r * SumsPitch + c); });
    }
    const i64 depth = In <= Depth ? In : slice.depth;
#pragma GCC unroll 2
    for (i64 k = 0; k < depth; ++k) {
      if constexpr (Streams) __builtin_prefetch(ahead + k * kPanel / kSharers, 0, 2);
      each([&](auto& sum, i64 r, int c) ES_INLINE {
        sum = fma(input[r * InPitch + k], read<float, kLanes>(slice.weight + k * kPanel + c), sum);
      });
    }
    if (kLong && !slice.is_first) {
      each([&](auto& sum, i64 r, int c)
               ES_INLINE { sum += read<float, kLanes>(sums + r * SumsPitch + c); });
    }
    each([&](auto& sum, i64 r, int c) ES_INLINE { write<kLanes>(sums + r * SumsPitch + c, sum); });
  }

  /// Writes the results from column `first`, which starts a panel, up to `last`, to the start of
  /// each row of `sums`. Those rows have room for whole panels.
  template <int InPitch, int SumsPitch>
  ES_FN static void multiply(const float* input, int rows, const void* packed, float* sums,
                             int first = 0, int last = Out) {
    const auto slice_at = [&](i64 column, i64 k) {
      return static_cast<const float*>(packed) + column * In + k * kPanel;
    };
    for (int k = 0; k < In; k += Depth) {
      for (int column = first; column < last; column += kPanel) {
        const Slice slice{slice_at(column, k), smaller(Depth, In - k), k == 0};
        const float* next = column + kPanel < last
                                ? slice_at(column + kPanel, k)
                                : slice_at(first, k + Depth < In ? k + Depth : 0);
        const float* from = input + k;
        float* to = sums + (column - first);
        i64 r = 0;
        for (; r + BlockRows <= rows; r += BlockRows) {
          const float* ahead = next + r / BlockRows % kSharers * (Depth * kPanel / kSharers);
          add_block<BlockRows, InPitch, SumsPitch>(from + r * InPitch, slice, ahead,
                                                   to + r * SumsPitch);
        }
        for (; r < rows; ++r) {
          add_block<1, InPitch, SumsPitch>(from + r * InPitch, slice, next, to + r * SumsPitch);
        }
      }
    }
  }
};

}  // namespace espalier::kernels

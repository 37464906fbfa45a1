// A dense matrix times a packed weight, on the CPU.
#pragma once

#include "kernels/cpu/rows.hpp"

namespace espalier::kernels {

/// A register block is `BlockRows` rows by `Vectors` vectors, and takes `BlockK` inputs at a time.
/// Each accumulator adds its terms in the order of the inputs, so unless `kLong` is set, its bits
/// do not depend on those sizes. With `Streams`, the weight's next slice is prefetched.
template <int In, int Out, int BlockRows, int Vectors, int BlockK, bool Streams>
struct Dense {
  static constexpr int kBlockN = Vectors * kLanes;
  /// The prefetch of the next slice is divided among this many register blocks, to spread it in
  /// time.
  static constexpr int kPrefetchParts = 8;

  /// With very many inputs, each slice is summed separately and then added to the total, in which
  /// small terms would otherwise be lost.
  static constexpr bool kLong = In > 16384;

  /// One slice of the packed weight: `block_k` inputs by `kBlockN` outputs.
  struct WeightBlock {
    const float* weight;
    int block_k;
    bool is_first;
  };

  template <int Rows, int InPitch, int AccPitch>
  __attribute__((noinline)) static void add_block(const float* input, WeightBlock slice,
                                                  const float* ahead, float* acc) {
    Vec<float> block[Rows][Vectors];
    const auto each = [&](auto f) ES_INLINE {
      ES_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        f(block[i / Vectors][i % Vectors], i / Vectors, i % Vectors * kLanes);
      }
    };
    if (In <= BlockK || slice.is_first || kLong) {
      each([](auto& sum, int, int) ES_INLINE { sum = Vec<float>{}; });
    } else {
      each([&](auto& sum, i64 r, int c)
               ES_INLINE { sum = read<float, kLanes>(acc + r * AccPitch + c); });
    }
    const i64 block_k = In <= BlockK ? In : slice.block_k;
#pragma GCC unroll 2
    for (i64 k = 0; k < block_k; ++k) {
      if constexpr (Streams) __builtin_prefetch(ahead + k * kBlockN / kPrefetchParts, 0, 2);
      each([&](auto& sum, i64 r, int c) ES_INLINE {
        sum = fma(input[r * InPitch + k], read<float, kLanes>(slice.weight + k * kBlockN + c), sum);
      });
    }
    if (kLong && !slice.is_first) {
      each([&](auto& sum, i64 r, int c)
               ES_INLINE { sum += read<float, kLanes>(acc + r * AccPitch + c); });
    }
    each([&](auto& sum, i64 r, int c) ES_INLINE { write<kLanes>(acc + r * AccPitch + c, sum); });
  }

  /// Computes the columns from `first`, a multiple of `kBlockN`, up to `last`, and writes them at
  /// the start of each row of `acc`. Those rows must be padded to a multiple of `kBlockN`.
  template <int InPitch, int AccPitch>
  ES_FN static void multiply(const float* input, int rows, const void* packed, float* acc,
                             int first = 0, int last = Out) {
    const auto slice_at = [&](i64 column, i64 k) {
      return static_cast<const float*>(packed) + column * In + k * kBlockN;
    };
    for (int k = 0; k < In; k += BlockK) {
      for (int column = first; column < last; column += kBlockN) {
        const WeightBlock slice{slice_at(column, k), smaller(BlockK, In - k), k == 0};
        const float* next = column + kBlockN < last
                                ? slice_at(column + kBlockN, k)
                                : slice_at(first, k + BlockK < In ? k + BlockK : 0);
        const float* from = input + k;
        float* to = acc + (column - first);
        i64 r = 0;
        for (; r + BlockRows <= rows; r += BlockRows) {
          const float* ahead =
              next + r / BlockRows % kPrefetchParts * (BlockK * kBlockN / kPrefetchParts);
          add_block<BlockRows, InPitch, AccPitch>(from + r * InPitch, slice, ahead,
                                                  to + r * AccPitch);
        }
        for (; r < rows; ++r) {
          add_block<1, InPitch, AccPitch>(from + r * InPitch, slice, next, to + r * AccPitch);
        }
      }
    }
  }
};

}  // namespace espalier::kernels

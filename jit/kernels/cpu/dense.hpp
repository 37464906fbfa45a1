// A dense matrix times a packed weight, on the CPU.
#pragma once

#include "kernels/cpu/open_rows.hpp"
#include "kernels/cpu/terms.hpp"

namespace espalier::kernels {

struct DenseSizes {
  int in, block_k;
  i64 in_pitch, acc_pitch;
};

/// One slice of a packed weight, `block_k` words deep, and the pitches of the rows that meet it.
struct WeightSlice {
  const float* weight;
  i64 block_k, in_pitch, acc_pitch;
  bool is_first;
};

/// The prefetch of the next slice is divided among this many register blocks, to spread it in time.
constexpr int kPrefetchParts = 8;

/// Multiplies `Rows` rows by a slice. It has no layer's sizes, so that all the layers which are
/// compiled together share it. With `Long`, the slice is summed separately and then added to the
/// total, in which small terms would otherwise be lost.
template <int Rows, int Vectors, bool Streams, bool Long, class Terms>
ES_OUT_OF_LINE void add_block(const float* input, const WeightSlice& slice, const float* ahead,
                              float* acc) {
  constexpr int kBlockN = Vectors * kLanes;
  const auto [weight, block_k, in_pitch, acc_pitch, is_first] = slice;
  Vec<float> block[Rows * Vectors];
  const auto place = [=, pitch = acc_pitch](int i)
                         ES_INLINE { return acc + i / Vectors * pitch + i % Vectors * kLanes; };
  ES_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) block[i] = Vec<float>{};
  if (!is_first && !Long) {
    ES_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) block[i] = read<float, kLanes>(place(i));
  }
#pragma GCC unroll 2
  for (i64 k = 0; k < block_k; ++k) {
    if constexpr (Streams) __builtin_prefetch(ahead + k * kBlockN / kPrefetchParts, 0, 2);
    ES_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      block[i] =
          Terms::add(input[i / Vectors * in_pitch + k],
                     read<float, kLanes>(weight + k * kBlockN + i % Vectors * kLanes), block[i]);
    }
  }
  ES_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i)
    write<kLanes>(place(i),
                  Long && !is_first ? block[i] + read<float, kLanes>(place(i)) : block[i]);
}

inline constexpr auto expect_nothing = [](int) ES_INLINE {};

/// A register block is `BlockRows` rows by `Vectors` vectors, and takes `BlockK` inputs at a time.
/// Each accumulator adds its terms in the order of the inputs, so unless `Long` is set, its bits
/// do not depend on those sizes. With `Streams`, the weight's next slice is prefetched. `In`,
/// `BlockK` or a pitch is 0 if it is known only at run time, and is then in `DenseSizes`. If `Kept`
/// is not void, the weight is 2:4 and is packed as `PackKept` says, with values of that type.
/// Inputs are counted in the words of `Words`.
template <int In, int Out, int BlockRows, int Vectors, int BlockK, bool Streams, bool Long,
          class Kept, class Words>
struct Dense {
  using Terms = Words;
  static constexpr int kBlockN = Vectors * kLanes;

  /// Writes `count` inputs of a 2:4 weight, from input `k`, as a dense slice.
  ES_FN static void expand(const void* packed, i64 column, i64 k, int count, float* slice) {
    constexpr i64 kColumns = (Out + kBlockN - 1) / kBlockN * kBlockN;
    const Kept* values = static_cast<const Kept*>(packed) + (column * In + k * kBlockN) / 2;
    const u8* places = static_cast<const u8*>(packed) + kColumns * In / 2 * sizeof(Kept) +
                       (column * In + k * kBlockN) / 4;
    for (int four = 0; four < count / 4;
         ++four, values += 2 * kBlockN, places += kBlockN, slice += 4 * kBlockN) {
      ES_UNROLL
      for (int at = 0; at < kBlockN; at += kLanes) {
        const Vec<float> low = load(values, Run<kLanes>{at}),
                         high = load(values + kBlockN, Run<kLanes>{at});
        const Vec<int> both = load(places, Run<kLanes>{at});
        ES_UNROLL
        for (int i = 0; i < 4; ++i)
          write<kLanes>(slice + i * kBlockN + at, (both & 3) == i  ? low
                                                  : both >> 2 == i ? high
                                                                   : Vec<float>{});
      }
    }
  }

  /// Computes the columns from `first`, a multiple of `kBlockN`, up to `last`, and writes them at
  /// the start of each row of `acc`. Those rows must be padded to a multiple of `kBlockN`.
  /// `expect(r)` is called for each row, at even intervals, so that the memory that it prefetches
  /// arrives during the arithmetic.
  template <int InPitch, int AccPitch, class Expect>
  ES_FN static void multiply(const float* input, int rows, const void* packed, float* acc,
                             Expect expect, int first = 0, int last = Out,
                             const DenseSizes& sizes = {}) {
    constexpr bool kExpands = !is_same<Kept, void>;
    alignas(64) float expanded[kExpands ? BlockK * kBlockN : 1];
    const int in = In > 0 ? In : sizes.in, block_k = BlockK > 0 ? BlockK : sizes.block_k;
    const i64 in_pitch = InPitch > 0 ? InPitch : sizes.in_pitch,
              acc_pitch = AccPitch > 0 ? AccPitch : sizes.acc_pitch;
    const auto slice_at = [&](i64 column, i64 k) {
      return kExpands ? expanded : static_cast<const float*>(packed) + column * in + k * kBlockN;
    };
    const int slices = (in + block_k - 1) / block_k * ((last - first + kBlockN - 1) / kBlockN);
    int expected = 0, due = 0;
    for (int k = 0; k < in; k += block_k) {
      for (int column = first; column < last; column += kBlockN) {
        const WeightSlice slice{slice_at(column, k), smaller(block_k, in - k), in_pitch, acc_pitch,
                                k == 0};
        if constexpr (kExpands) expand(packed, column, k, int(slice.block_k), expanded);
        const float* next = column + kBlockN < last
                                ? slice_at(column + kBlockN, k)
                                : slice_at(first, k + block_k < in ? k + block_k : 0);
        const float* from = input + k;
        float* to = acc + (column - first);
        i64 r = 0;
        for (; r + BlockRows <= rows; r += BlockRows) {
#pragma GCC unroll 1
          for (due += BlockRows; due >= slices; due -= slices) expect(expected++);
          const float* ahead =
              next + r / BlockRows % kPrefetchParts * (block_k * kBlockN / kPrefetchParts);
          add_block<BlockRows, Vectors, Streams, Long, Terms>(from + r * in_pitch, slice, ahead,
                                                              to + r * acc_pitch);
        }
        for (; r < rows; ++r) {
          add_block<1, Vectors, Streams, Long, Terms>(from + r * in_pitch, slice, next,
                                                      to + r * acc_pitch);
        }
      }
    }
  }
};

}  // namespace espalier::kernels

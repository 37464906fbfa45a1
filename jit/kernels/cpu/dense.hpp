// A dense matrix times a packed weight, on the CPU.
#pragma once

#include "kernels/cpu/open_rows.hpp"
#include "kernels/cpu/terms.hpp"

namespace espalier::kernels {

struct DenseSizes {
  int in, block_k;
  i64 in_pitch, acc_pitch;
};

/// A register block is `BlockRows` rows by `Vectors` vectors, and takes `BlockK` inputs at a time.
/// Each accumulator adds its terms in the order of the inputs, so unless `kLong` is set, its bits
/// do not depend on those sizes. With `Streams`, the weight's next slice is prefetched. `In`,
/// `BlockK` or a pitch is 0 if it is known only at run time, and is then in `DenseSizes`. If `Kept`
/// is not void, the weight is 2:4 and is packed as `PackKept` says, with values of that type.
/// Inputs are counted in the words of `Words`.
template <int In, int Out, int BlockRows, int Vectors, int BlockK, bool Streams, bool Long,
          class Kept, class Words>
struct Dense {
  using Terms = Words;
  static constexpr int kBlockN = Vectors * kLanes;
  /// The prefetch of the next slice is divided among this many register blocks, to spread it in
  /// time.
  static constexpr int kPrefetchParts = 8;

  /// With very many inputs, each slice is summed separately and then added to the total, in which
  /// small terms would otherwise be lost.
  static constexpr bool kLong = Long;
  static constexpr bool kOneSlice = In > 0 && In <= BlockK;

  /// One slice of the packed weight: `block_k` inputs by `kBlockN` outputs.
  struct WeightBlock {
    const float* weight;
    int block_k;
    bool is_first;
  };

  template <int Rows, int InPitch, int AccPitch>
  __attribute__((noinline)) static void add_block(const float* input, WeightBlock slice,
                                                  const float* ahead, float* acc,
                                                  const DenseSizes& sizes) {
    const i64 in_pitch = InPitch > 0 ? InPitch : sizes.in_pitch,
              acc_pitch = AccPitch > 0 ? AccPitch : sizes.acc_pitch;
    Vec<float> block[Rows][Vectors];
    const auto each = [&](auto f) ES_INLINE {
      ES_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        f(block[i / Vectors][i % Vectors], i / Vectors, i % Vectors * kLanes);
      }
    };
    if (kOneSlice || slice.is_first || kLong) {
      each([](auto& sum, int, int) ES_INLINE { sum = Vec<float>{}; });
    } else {
      each([&](auto& sum, i64 r, int c)
               ES_INLINE { sum = read<float, kLanes>(acc + r * acc_pitch + c); });
    }
    const i64 block_k = kOneSlice ? In : slice.block_k;
#pragma GCC unroll 2
    for (i64 k = 0; k < block_k; ++k) {
      if constexpr (Streams) __builtin_prefetch(ahead + k * kBlockN / kPrefetchParts, 0, 2);
      each([&](auto& sum, i64 r, int c) ES_INLINE {
        sum = Terms::add(input[r * in_pitch + k],
                         read<float, kLanes>(slice.weight + k * kBlockN + c), sum);
      });
    }
    if (kLong && !slice.is_first) {
      each([&](auto& sum, i64 r, int c)
               ES_INLINE { sum += read<float, kLanes>(acc + r * acc_pitch + c); });
    }
    each([&](auto& sum, i64 r, int c) ES_INLINE { write<kLanes>(acc + r * acc_pitch + c, sum); });
  }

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
  template <int InPitch, int AccPitch>
  ES_FN static void multiply(const float* input, int rows, const void* packed, float* acc,
                             int first = 0, int last = Out, const DenseSizes& sizes = {}) {
    constexpr bool kExpands = !is_same<Kept, void>;
    alignas(64) float expanded[kExpands ? BlockK * kBlockN : 1];
    const int in = In > 0 ? In : sizes.in, block_k = BlockK > 0 ? BlockK : sizes.block_k;
    const i64 in_pitch = InPitch > 0 ? InPitch : sizes.in_pitch,
              acc_pitch = AccPitch > 0 ? AccPitch : sizes.acc_pitch;
    const auto slice_at = [&](i64 column, i64 k) {
      return kExpands ? expanded : static_cast<const float*>(packed) + column * in + k * kBlockN;
    };
    for (int k = 0; k < in; k += block_k) {
      for (int column = first; column < last; column += kBlockN) {
        const WeightBlock slice{slice_at(column, k), smaller(block_k, in - k), k == 0};
        if constexpr (kExpands) expand(packed, column, k, slice.block_k, expanded);
        const float* next = column + kBlockN < last
                                ? slice_at(column + kBlockN, k)
                                : slice_at(first, k + block_k < in ? k + block_k : 0);
        const float* from = input + k;
        float* to = acc + (column - first);
        i64 r = 0;
        for (; r + BlockRows <= rows; r += BlockRows) {
          const float* ahead =
              next + r / BlockRows % kPrefetchParts * (block_k * kBlockN / kPrefetchParts);
          add_block<BlockRows, InPitch, AccPitch>(from + r * in_pitch, slice, ahead,
                                                  to + r * acc_pitch, sizes);
        }
        for (; r < rows; ++r) {
          add_block<1, InPitch, AccPitch>(from + r * in_pitch, slice, next, to + r * acc_pitch,
                                          sizes);
        }
      }
    }
  }
};

}  // namespace espalier::kernels

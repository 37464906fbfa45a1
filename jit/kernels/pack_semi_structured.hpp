// Compresses a 2:4 sparse weight of a half type into the register layout of `mma.sp`'s A operand.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// A fragment is 16 outputs by 32 inputs: 4 words of values for each of a warp's lanes, and 16
/// words of metadata. Its rows g and g + 8 are the outputs 2g and 2g + 1, so that a lane's
/// accumulators are adjacent columns.
///
/// For each `block_n` outputs and each 32 inputs, the packed weight has the values of all the
/// fragments, and then their metadata. Each index writes one word of metadata and its values, which
/// cover 16 inputs of two outputs.
struct PackSemiStructured {
  ES_TASK(PackSemiStructured, "pack_semi_structured.hpp");
  static constexpr int kValueWords = 128, kMetadataWords = 16;

  const u16* weight;
  u32* packed;
  i64 out, in, block_n, padded_k;

  struct Pair {
    u32 values, places;
  };

  /// Chooses the two elements to keep of the four from input `k`. Their indices must be distinct
  /// and ascend, so a zero is skipped only while enough elements remain after it.
  ES_FN Pair kept(i64 output, i64 k) const {
    if (output >= out || k >= in) return {0, 1 << 2};
    const u16* four = weight + output * in + k;
    u32 first = 0;
    while (first < 2 && (four[first] & 0x7fff) == 0) ++first;
    u32 second = first + 1;
    while (second < 3 && (four[second] & 0x7fff) == 0) ++second;
    return {four[first] | u32(four[second]) << 16, first | second << 2};
  }

  ES_FN void operator()(i64 index) const {
    const i64 slab = index / block_n, word = index % block_n, fragments = block_n / 16;
    const i64 pair = word / 2, half = word % 2;
    const i64 output = slab / (padded_k / 32) * block_n + 2 * pair;
    const i64 k = slab % (padded_k / 32) * 32 + 16 * half;
    u32* to = packed + slab * fragments * (kValueWords + kMetadataWords);
    u32 metadata = 0;
    for (i64 row = 0; row < 2; ++row) {
      for (i64 four = 0; four < 4; ++four) {
        const Pair found = kept(output + row, k + 4 * four);
        to[(4 * pair + four) * 4 + 2 * half + row] = found.values;
        metadata |= found.places << (16 * row + 4 * four);
      }
    }
    to[fragments * kValueWords + word] = metadata;
  }
};

}  // namespace espalier::kernels

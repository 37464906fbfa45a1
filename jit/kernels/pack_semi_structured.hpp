// Compressing a 2:4 weight of a half type into the registers of `mma.sp`, whose A operand it is.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// A fragment is 16 outputs by 32 inputs: 4 words for each of a warp's lanes, and 16 words of
/// metadata. Its rows g and g + 8 are the outputs 2g and 2g + 1, so a lane's sums are adjacent.
///
/// For each panel, and each 32 inputs, come all its fragments' values and then all their metadata.
/// One index is one word of metadata: 16 inputs of two outputs.
struct PackSemiStructured {
  ES_TASK(PackSemiStructured, "pack_semi_structured.hpp");
  static constexpr int kValueWords = 128, kMetadataWords = 16;

  const u16* weight;
  u32* packed;
  i64 out, in, block_n, block_k;

  struct Pair {
    u32 values, places;
  };

  /// The places of the two must ascend, so zeros are passed over only while others are to spare.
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
    const i64 output = slab / (block_k / 32) * block_n + 2 * pair;
    const i64 k = slab % (block_k / 32) * 32 + 16 * half;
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

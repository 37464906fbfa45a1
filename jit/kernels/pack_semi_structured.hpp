// Compresses a 2:4 sparse weight of a half type into the register layout of `mma.sp`'s A operand.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// The places of two of four elements, in two bits each.
constexpr u32 kFirstTwo = 1 << 2;

/// Chooses the two elements to keep of four. Their places must be distinct and ascend, so a zero is
/// skipped only while enough elements remain after it.
template <class Bits>
ES_FN u32 kept_places(const Bits* four) {
  const auto is_zero = [&](u32 i) { return Bits(four[i] << 1) == 0; };
  u32 first = 0;
  while (first < 2 && is_zero(first)) ++first;
  u32 second = first + 1;
  while (second < 3 && is_zero(second)) ++second;
  return first | second << 2;
}

template <class Bits>
ES_FN void spread_kept(u32 places, Bits first, Bits second, Bits* four) {
  for (u32 i = 0; i < 4; ++i) four[i] = i == (places & 3) ? first : i == places >> 2 ? second : 0;
}

/// A fragment is 16 outputs by 32 inputs: 4 words of values for each of a warp's lanes, and 16
/// words of metadata. Its rows g and g + 8 are the outputs 2g and 2g + 1, so that a lane's
/// accumulators are adjacent columns.
///
/// For each `block_n` outputs and each 32 inputs, the packed weight has the values of all the
/// fragments, and then their metadata. Each index writes one word of metadata and its values, which
/// cover 16 inputs of two outputs. It is `given` the weight, or the packed form if it `unpacks`.
struct PackSemiStructured {
  ES_TASK(PackSemiStructured, "pack_semi_structured.hpp");
  static constexpr int kValueWords = 128, kMetadataWords = 16;

  const void* given;
  void* result;
  i64 out, in, block_n, padded_k;
  bool unpacks;

  ES_FN void operator()(i64 index) const {
    const i64 slab = index / block_n, word = index % block_n, fragments = block_n / 16;
    const i64 pair = word / 2, half = word % 2;
    const i64 output = slab / (padded_k / 32) * block_n + 2 * pair;
    const i64 k = slab % (padded_k / 32) * 32 + 16 * half;
    const i64 start = slab * fragments * (kValueWords + kMetadataWords),
              places = start + fragments * kValueWords + word;
    u32 metadata = unpacks ? static_cast<const u32*>(given)[places] : 0;
    for (i64 row = 0; row < 2; ++row) {
      for (i64 four = 0; four < 4; ++four) {
        const i64 at = start + (4 * pair + four) * 4 + 2 * half + row,
                  plain = (output + row) * in + k + 4 * four;
        const bool exists = output + row < out && k + 4 * four < in;
        const i64 shift = 16 * row + 4 * four;
        if (unpacks) {
          const u32 both = static_cast<const u32*>(given)[at];
          if (exists)
            spread_kept(metadata >> shift & 15, u16(both), u16(both >> 16),
                        static_cast<u16*>(result) + plain);
          continue;
        }
        const u16* from = static_cast<const u16*>(given) + plain;
        const u32 kept = exists ? kept_places(from) : kFirstTwo;
        static_cast<u32*>(result)[at] = exists ? from[kept & 3] | u32(from[kept >> 2]) << 16 : 0;
        metadata |= kept << shift;
      }
    }
    if (!unpacks) static_cast<u32*>(result)[places] = metadata;
  }
};

}  // namespace espalier::kernels

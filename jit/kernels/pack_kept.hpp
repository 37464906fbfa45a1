// Compresses a 2:4 sparse weight for the CPU's kernel, and for storage on any device.
#pragma once

#include "kernels/pack_semi_structured.hpp"

namespace espalier::kernels {

/// The packed weight is the kept values, [tiles, in / 4, 2, block_n], and then a byte with both
/// their places for each four inputs, [tiles, in / 4, block_n]. Each index takes four inputs of one
/// output. It is `given` the weight, or the packed form if it `unpacks`.
struct PackKept {
  ES_TASK(PackKept, "pack_kept.hpp");
  const void* given;
  void* result;
  i64 out, in, block_n, element_bytes;
  bool unpacks;

  template <class Bits>
  ES_FN void move(i64 index) const {
    const i64 column = index % block_n, four = index / block_n % (in / 4);
    const i64 output = index / block_n / (in / 4) * block_n + column;
    const i64 values = 2 * index - column, plain = output * in + 4 * four;
    const i64 places = (out + block_n - 1) / block_n * block_n * in / 2 * sizeof(Bits) + index;
    const Bits* from = static_cast<const Bits*>(given);
    Bits* to = static_cast<Bits*>(result);
    if (unpacks) {
      if (output < out)
        spread_kept(static_cast<const u8*>(given)[places], from[values], from[values + block_n],
                    to + plain);
      return;
    }
    const u32 kept = output < out ? kept_places(from + plain) : kFirstTwo;
    static_cast<u8*>(result)[places] = u8(kept);
    to[values] = output < out ? from[plain + (kept & 3)] : 0;
    to[values + block_n] = output < out ? from[plain + (kept >> 2)] : 0;
  }

  ES_FN void operator()(i64 index) const {
    element_bytes == 2 ? move<u16>(index) : move<u32>(index);
  }
};

}  // namespace espalier::kernels

// Packs an 8-bit weight for the integer GEMMs. The layout is that of pack.hpp, with `together`
// inputs of each output interleaved.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// Each index packs one output column of one tap. It also writes the column's sum to `totals`,
/// which follow the packed weights. The GEMM uses those sums to correct for the source's zero
/// point.
struct PackIntegers {
  ES_TASK(PackIntegers, "pack_integers.hpp");

  const u8* weight;
  void* packed;
  int* totals;
  /// Subtracted from each element: 0 for int8, or 128 to bring uint8 into int8's range.
  i64 middle;
  /// The weight is [out, taps, in], and its outputs fall into `groups`.
  i64 out, taps, in, groups;
  i64 bands, block_n, padded_k, together;

  ES_FN void operator()(i64 index) const {
    const i64 band_out = out / bands, tiles_n = (band_out + block_n - 1) / block_n,
              slab = index / block_n;
    const i64 tap = slab / tiles_n / bands, band = slab / tiles_n % bands;
    const i64 column = slab % tiles_n * block_n + index % block_n;
    const i64 first = groups > bands ? column / (out / groups) * in : 0;
    const i64 start = ((band * band_out + column) * taps + tap) * in - first;
    int total = 0;
    for (i64 k = 0; k < padded_k; ++k) {
      const bool exists = column < band_out && k >= first && k < first + in;
      const i8 value = exists ? i8(weight[start + k] - middle) : i8{0};
      const i64 at = (slab * padded_k + k - k % together) * block_n + index % block_n * together +
                     k % together;
      if (together == 2) {
        static_cast<short*>(packed)[at] = short{value};
      } else {
        static_cast<i8*>(packed)[at] = value;
      }
      total += value;
    }
    totals[index] = total;
  }
};

}  // namespace espalier::kernels

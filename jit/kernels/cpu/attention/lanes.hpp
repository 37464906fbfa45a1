// Vector helpers for the CPU's attention, in which each lane belongs to a different row.
#pragma once

#include "kernels/cpu/open_rows.hpp"

namespace espalier::kernels {

using Floats = Vec<float>;

/// 2^x for x up to 0, within 2 ulp. Below the normal floats it is 0. NaN passes through.
ES_FN Floats power_of_two(Floats x) {
  const auto of_fraction = [](Floats r) ES_INLINE {
    return polynomial(r, 1.f, 0.693146978f, 0.240222421f, 0.0555073374f, 0.0096715128f,
                      0.00132647254f);
  };
#if defined(__AVX512F__) && !defined(__clang__)
  constexpr int kNearest = 8, kNotLess = 5, kCurrentRounding = 4;
  const Floats whole = __builtin_ia32_rndscaleps_mask(x, kNearest, x, -1, kCurrentRounding);
  const auto normal =
      __builtin_ia32_cmpps512_mask(x, all<Floats>(-126.f), kNotLess, -1, kCurrentRounding);
  return __builtin_ia32_scalefps512_mask(of_fraction(x - whole), whole, Floats{}, normal,
                                         kCurrentRounding);
#else
  x = clamped(x, -127.f, 0.f);
  const Floats shifted = x + (kRounder + 127);
  return of_fraction(x - (shifted - (kRounder + 127))) * view<float>(view<int>(shifted) << 23);
#endif
}

/// Interleaves the lower (`Half` = 0) or upper halves of `a` and `b`.
template <int Half>
ES_FN Floats interleaved(Floats a, Floats b) {
  return shuffled(a, b,
                  [](auto i) ES_INLINE { return (i & 1) * kLanes + ((Half * kLanes + i) >> 1); });
}

/// Transposes a `kLanes` by `kLanes` matrix, and multiplies it by `factor`.
ES_OUT_OF_LINE void transpose(const Floats* from, int from_pitch, Floats* to, int to_pitch,
                              float factor) {
  Floats x[kLanes], y[kLanes];
  ES_UNROLL
  for (int i = 0; i < kLanes; ++i) x[i] = from[i * from_pitch];
  ES_UNROLL
  for (int round = 1; round < kLanes; round *= 2) {
    ES_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      y[2 * i] = interleaved<0>(x[i], x[i + kLanes / 2]);
      y[2 * i + 1] = interleaved<1>(x[i], x[i + kLanes / 2]);
    }
    ES_UNROLL
    for (int i = 0; i < kLanes; ++i) x[i] = y[i];
  }
  ES_UNROLL
  for (int i = 0; i < kLanes; ++i) to[i * to_pitch] = x[i] * factor;
}

ES_FN constexpr int whole_vectors(int columns) { return (columns + kLanes - 1) / kLanes * kLanes; }

}  // namespace espalier::kernels

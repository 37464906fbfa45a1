// Scalar conversions between storage types, such as float16, and the types used in registers.
#pragma once

#include "kernels/base.hpp"

namespace espalier::kernels {

template <class T>
ES_FN T widen(T x) {
  return x;
}

ES_FN int widen(i8 x) { return x; }
ES_FN int widen(u8 x) { return x; }
ES_FN int widen(bool8 x) { return int(x); }
ES_FN float widen(bf16 x) { return bit_cast<float>(u32(x) << 16); }

ES_FN float widen(f16 x) {
#ifdef __CUDACC__
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(u16(x)));
  return result;
#else
  const u32 sign = (u32(x) & 0x8000) << 16, rest = u32(x) & 0x7fff;
  if (rest < 0x400) return bit_cast<float>(sign | bit_cast<u32>(float(rest) * 0x1p-24f));
  return bit_cast<float>(sign | ((rest << 13) + (rest < 0x7c00 ? 0x38000000 : 0x70000000)));
#endif
}

/// Rounds to nearest even.
ES_FN f16 narrow_to_f16(float x) {
#ifdef __CUDACC__
  u16 result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return f16(result);
#else
  const u32 sign = bit_cast<u32>(x) >> 16 & 0x8000, rest = bit_cast<u32>(x) & 0x7fffffff;
  if (rest >= 0x47800000) return f16(sign | (rest > 0x7f800000 ? 0x7e00 : 0x7c00));
  // Adding 0.5 moves a subnormal's bits to the bottom, and lets the hardware round them.
  if (rest < 0x38800000) return f16(sign | (bit_cast<u32>(bit_cast<float>(rest) + 0.5f) & 0x7ff));
  return f16(sign | (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13);
#endif
}

/// Rounds to nearest even.
ES_FN bf16 narrow_to_bf16(float x) {
  const u32 bits = bit_cast<u32>(x);
  return bf16((x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

}  // namespace espalier::kernels

// Functions for ops' bodies that are the same on both targets.
#pragma once

#include "kernels/base.hpp"

namespace espalier::kernels {

// These give `y` for a tie and for a NaN on either side, as x86's instructions do.
template <class T>
ES_FN T greater_of(T x, T y) {
  return x > y ? x : y;
}

template <class T>
ES_FN T lesser_of(T x, T y) {
  return x < y ? x : y;
}

/// As C's `%`.
ES_FN float truncated_remainder(float x, float y) {
#ifdef __CUDACC__
  return ::fmodf(x, y);
#else
  return __builtin_fmodf(x, y);
#endif
}

template <class T>
ES_FN T truncated_remainder(T x, T y) {
  return y == 0 || y == -1 ? 0 : x % y;
}

template <class T>
ES_FN T remainders(T x, T y) {
#if defined(__FMA__) && !defined(__CUDACC__)
  if constexpr (is_same<T, Vec<float>>) {
    // A small quotient's whole part is right, or one too large. Either way the FMA is exact.
    const T top = x < 0 ? -x : x, bottom = y < 0 ? -y : y, quotient = top / bottom;
    if (!any_lane(~((quotient < 0x1p23f) & (bottom < highest<float>())))) {
      const T whole = convert<float>(convert<int>(quotient));
      const T rest = each_lane([](float q, float b, float t) { return __builtin_fmaf(-q, b, t); },
                               whole, bottom, top);
      return view<float>(view<u32>(rest < 0 ? rest + bottom : rest) & 0x7fffffff |
                         view<u32>(x) & 0x80000000);
    }
  }
#endif
  return each_lane([](auto a, auto b) { return truncated_remainder(a, b); }, x, y);
}

struct FlooredRemainder {
  template <class T>
  ES_FN T operator()(T y, T rest) const {
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
  }
};

struct FlooredQuotient {
  template <class T>
  ES_FN T operator()(T x, T y, T rest) const {
    return y == 0 ? 0 : y == -1 ? T(-u64(x)) : x / y - (rest != 0 && (rest < 0) != (y < 0));
  }
};

template <class T>
ES_FN T floored_remainder(T x, T y) {
  return each_lane(FlooredRemainder(), y, remainders(x, y));
}

template <class T>
ES_FN T floored_quotient(T x, T y) {
  const T rest = remainders(x, y);
  if constexpr (!requires { x % y; }) {
    // The quotient is an integer up to rounding error, so it is rounded to the nearest one.
    const T even = (x - rest) / y, whole = (rest != 0) & ((rest < 0) != (y < 0)) ? even - 1 : even;
    const T shift = whole < 0 ? T{} - 0x1p23f : T{} + 0x1p23f;
    // A quotient of zero has the sign of the true one.
    return y == 0                    ? x / y
           : whole == 0              ? x / y * 0
           : whole * whole < 0x1p46f ? whole + shift - shift
                                     : whole;
  } else {
    return each_lane(FlooredQuotient(), x, y, rest);
  }
}

/// The largest count by which an integer, or a vector of them, can be shifted.
template <class T>
ES_FN constexpr int last_bit() {
  if constexpr (requires(T x) { x[0]; }) {
    return 8 * sizeof(T{}[0]) - 1;
  } else {
    return 8 * sizeof(T) - 1;
  }
}

// As in PyTorch, a count that is negative or too large shifts every bit out.
template <class T>
ES_FN T shifted_left(T x, T y) {
  return (y & ~last_bit<T>()) == 0 ? x << (y & last_bit<T>()) : T{};
}

template <class T>
ES_FN T shifted_right(T x, T y) {
  return x >> ((y & ~last_bit<T>()) == 0 ? y : T{} + last_bit<T>());
}

/// SplitMix64's finaliser. The masks make its shifts logical on signed lanes too.
template <class T>
ES_FN T scramble(T x) {
  x = (x ^ (x >> 30 & 0x3ffffffff)) * i64(0xbf58476d1ce4e5b9);
  x = (x ^ (x >> 27 & 0x1fffffffff)) * i64(0x94d049bb133111eb);
  return x ^ (x >> 31 & 0x1ffffffff);
}

// For users' ops.
ES_FN float min(float x, float y) { return x != x || x < y ? x : y; }
ES_FN float max(float x, float y) { return x != x || x > y ? x : y; }

}  // namespace espalier::kernels

// The maths functions that a scalar op may call on a GPU. NVRTC knows the C ones without a header.
#pragma once

#include "kernels/scalar.hpp"

namespace espalier::kernels {

template <class T, class X>
ES_FN T all(X x) {
  return T(x);
}

template <class F, class... Ts>
ES_FN auto each_lane(F f, Ts... operands) {
  return f(operands...);
}

/// `Op` on integers, wrapping on overflow.
template <class Op>
struct Modular {
  template <class... Rest>
  ES_FN static int at(int x, Rest... rest) {
    return int(Op::at(u32(x), u32(rest)...));
  }
  template <class... Rest>
  ES_FN static i64 at(i64 x, Rest... rest) {
    return i64(Op::at(u64(x), u64(rest)...));
  }
};

template <class T>
ES_FN T truth(bool condition) {
  return T(condition);
}

template <class T>
ES_FN T abs(T x) {
  return x < 0 ? T(-u64(x)) : x;
}

template <class T>
ES_FN T round(T x) {
  return x;
}

template <class T>
ES_FN T floor(T x) {
  return x;
}

template <class T>
ES_FN T bit_or(T x, T y) {
  return x | y;
}

ES_FN float bit_or(float x, float y) {
  return bit_cast<float>(bit_cast<int>(x) | bit_cast<int>(y));
}
ES_FN float abs(float x) { return ::fabsf(x); }
ES_FN float round(float x) { return ::rintf(x); }
ES_FN float floor(float x) { return ::floorf(x); }
ES_FN float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
ES_FN float sqrt(float x) { return ::sqrtf(x); }
ES_FN float rsqrt(float x) { return ::rsqrtf(x); }
ES_FN float pow(float x, float y) { return ::powf(x, y); }
ES_FN float exp(float x) { return ::expf(x); }
ES_FN float expm1(float x) { return ::expm1f(x); }
ES_FN float log(float x) { return ::logf(x); }
ES_FN float log1p(float x) { return ::log1pf(x); }
ES_FN float sin(float x) { return ::sinf(x); }
ES_FN float cos(float x) { return ::cosf(x); }
ES_FN float exp2(float x) { return ::exp2f(x); }
ES_FN float log2(float x) { return ::log2f(x); }
ES_FN float atan2(float y, float x) { return ::atan2f(y, x); }
ES_FN float tanh(float x) { return ::tanhf(x); }
ES_FN float erf(float x) { return ::erff(x); }

/// The hardware's reciprocal is within an ulp, at a tenth of the instructions of a division.
ES_FN float sigmoid(float x) {
  float result;
  asm("rcp.approx.f32 %0, %1;" : "=f"(result) : "f"(1.f + ::expf(-x)));
  return result;
}

/// Results below the normal floats are 0.
ES_FN float power_of_two(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// An op whose result is float16 or bfloat16 derives from this, so that its body calls these
/// approximate versions. They take a third of the instructions of the accurate ones.
///
/// The PTX manual gives `ex2.approx` 2 ulp and `rcp.approx` 1 ulp. With the rounding of the
/// exponent, the relative error is at most (1.23 |x| + 9) / 2^24. That is below 7e-6 wherever the
/// result is a normal float, which is 0.015 ulp of float16.
struct HalfMath {
  static constexpr float kLog2E = 1.44269504f;

  /// It keeps subnormal results, since bfloat16 has them too.
  ES_FN static float exp(float x) {
    float result;
    asm("ex2.approx.f32 %0, %1;" : "=f"(result) : "f"(x * kLog2E));
    return result;
  }

  /// Results below the normal floats are 0.
  ES_FN static float sigmoid(float x) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1.f + power_of_two(x * -kLog2E)));
    return result;
  }
};

}  // namespace espalier::kernels

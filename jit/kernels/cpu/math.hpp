// The maths functions that a scalar op may call on the CPU. A scalar and a vector's lane get the
// same bits. The polynomials are minimax fits over the ranges given, accurate to a few ulp.
#pragma once

#include "kernels/cpu/vector.hpp"
#include "kernels/scalar.hpp"

namespace espalier::kernels {

#if defined(__AVX512F__)
ES_FN float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
ES_FN Vec<float> fused(Vec<float> a, Vec<float> b, Vec<float> c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4);
}
#elif defined(__AVX2__)
ES_FN float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
ES_FN Vec<float> fused(Vec<float> a, Vec<float> b, Vec<float> c) {
  return __builtin_ia32_vfmaddps256(a, b, c);
}
#elif defined(__aarch64__)
template <class T>
ES_FN T fused(T a, T b, T c) {
  return each_lane([](float x, float y, float z) { return __builtin_fmaf(x, y, z); }, a, b, c);
}
#else
template <class T>
ES_FN T fused(T a, T b, T c) {
  return a * b + c;
}
#endif

/// a · b + c, rounded once where the hardware can.
template <class A, class B, class C>
ES_FN auto fma(A a, B b, C c) {
  using T = decltype(a + b + c);
  return fused(all<T>(a), all<T>(b), all<T>(c));
}

/// Coefficients from the constant term up.
template <class T, class... Higher>
ES_FN T polynomial(T x, float constant, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) {
    return all<T>(constant);
  } else {
    return fma(polynomial(x, higher...), x, constant);
  }
}

template <class T>
constexpr bool is_real = is_same<Element<T>, float>;

template <class T>
ES_FN T abs(T x) {
  if constexpr (is_real<T>) {
    return view<float>(view<int>(x) & 0x7fffffff);
  } else {
    return x < 0 ? -x : x;
  }
}

template <class T>
ES_FN T bit_or(T x, T y) {
  if constexpr (is_real<T>) {
    return view<float>(view<int>(x) | view<int>(y));
  } else {
    return x | y;
  }
}

/// `magnitude`, which is not negative, with the sign of `sign`.
template <class T>
ES_FN T signed_like(T magnitude, T sign) {
  return view<float>(view<u32>(magnitude) | (view<u32>(sign) & 0x80000000));
}

template <class T>
ES_FN T round(T x) {
  if constexpr (is_real<T>) {
    return abs(x) < 0x1p23f ? signed_like(abs(x) + 0x1p23f - 0x1p23f, x) : x;
  } else {
    return x;
  }
}

template <class T>
ES_FN T floor(T x) {
  const T nearest = round(x);
  return nearest > x ? nearest - 1 : nearest;
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// 8 rounds to nearest even, and 9 rounds down. Neither raises the inexact exception.
ES_FN Vec<float> round(Vec<float> x) { return __builtin_ia32_roundps256(x, 8); }
ES_FN Vec<float> floor(Vec<float> x) { return __builtin_ia32_roundps256(x, 9); }
#endif

template <class T>
ES_FN T sqrt(T x) {
  return each_lane([](float one) { return __builtin_sqrtf(one); }, x);
}

template <class T>
ES_FN T rsqrt(T x) {
  return 1.f / sqrt(x);
}

// GCC would compare and blend for these, at twice the cost.
#if defined(__AVX512F__) && !defined(__clang__)
ES_FN Vec<float> greater_of(Vec<float> x, Vec<float> y) {
  return __builtin_ia32_maxps512_mask(x, y, y, -1, 4);
}
ES_FN Vec<float> lesser_of(Vec<float> x, Vec<float> y) {
  return __builtin_ia32_minps512_mask(x, y, y, -1, 4);
}
#elif defined(__AVX2__) && !defined(__clang__)
ES_FN Vec<float> greater_of(Vec<float> x, Vec<float> y) { return __builtin_ia32_maxps256(x, y); }
ES_FN Vec<float> lesser_of(Vec<float> x, Vec<float> y) { return __builtin_ia32_minps256(x, y); }
#endif

/// NaN passes through.
template <class T>
ES_FN T clamped(T x, float low, float high) {
  return lesser_of(all<T>(high), greater_of(all<T>(low), x));
}

/// Adding this rounds a small float to an integer, and leaves that integer in the sum's low bits.
constexpr float kRounder = 0x1.8p23f;

/// exp(x) = (1 + fraction) · 2^power.
template <class T>
struct Exponential {
  T fraction;
  decltype(view<int>(T{})) power;

  ES_FN explicit Exponential(T x) {
    const T shifted = fma(x, 1.44269504f, kRounder), n = shifted - kRounder;
    fraction = of_small(fma(n, 2.12194440e-4f, fma(n, -0.693359375f, x)));
    power = view<int>(shifted) - view<int>(kRounder);
  }

  /// exp(r) − 1, for r in ±ln(2) / 2.
  ES_FN static T of_small(T r) {
    return fma(r * r,
               polynomial(r, 0.5f, 0.16666543f, 0.0416662822f, 0.00836657743f, 0.00139464365f), r);
  }
};

template <class I>
ES_FN auto two_to(I power) {
  return view<float>((power + 127) << 23);
}

/// (1 + `fraction`) · 2^`power`, which may be subnormal or infinite.
template <class T, class I>
ES_FN T scaled(T fraction, I power) {
#if defined(__AVX512F__) && !defined(__clang__)
  if constexpr (is_vector<T>)
    return __builtin_ia32_scalefps512_mask(1.f + fraction, convert<float>(power), T{}, -1, 4);
#endif
  const T half = two_to(power >> 1);
  return fma(fraction, half, half) * two_to(power - (power >> 1));
}

template <class T>
ES_FN T exp(T x) {
  const Exponential<T> e(clamped(x, -105.f, 89.f));
  return scaled(e.fraction, e.power);
}

template <class T>
ES_FN T exp2(T x) {
  x = clamped(x, -151.f, 129.f);
  const T shifted = x + kRounder,
          fraction = Exponential<T>::of_small((x - (shifted - kRounder)) * 0.693147181f);
  return scaled(fraction, view<int>(shifted) - view<int>(kRounder));
}

template <class T>
ES_FN T expm1(T x) {
  return abs(x) < 0.34f ? (x == 0 ? x : Exponential<T>(x).fraction) : exp(x) - 1.f;
}

template <class T>
ES_FN T sigmoid(T x) {
  // This is the bottleneck of most fused statements, so it is leaner than `Exponential`. At the
  // clamps the scale is 0 or infinite, and the result 1 or 0, as it is for 1 / (1 + exp(-x)).
  x = clamped(x, -89.f, 88.f);
  const T shifted = fma(x, -1.44269504f, kRounder + 127), n = shifted - (kRounder + 127);
  const T r = fma(n, 0.693147181f, x);  // exp(-x) = exp(-r) · 2^n.
  const T mantissa = polynomial(r, 1.f, -0.999999707f, 0.499991495f, -0.166676362f, 0.0418979299f,
                                -0.00829031355f);
  return 1.f / fma(mantissa, view<float>(view<int>(shifted) << 23), 1.f);
}

template <class T>
ES_FN T tanh(T x) {
  const Exponential<T> e(clamped(2.f * abs(x), 0.f, 20.f));
  const T scale = two_to(e.power), less_one = fma(e.fraction, scale, scale - 1.f);
  return signed_like(less_one / (less_one + 2.f), x);
}

template <class T>
ES_FN T erf(T x) {
  const T near = x * polynomial(x * x, 1.12837913f, -0.376123557f, 0.112804116f, -0.0267177069f,
                                0.00492478896f, -0.000566015301f);
  // The logarithm of erfc on [1, 4].
  const Exponential<T> e(polynomial(clamped(abs(x), 1.f, 4.f) - 1.f, -1.84960553f, -2.63896555f,
                                    -0.843135362f, -0.0414245796f, 0.00974940197f, -0.00171366232f,
                                    0.00015424171f));
  return abs(x) < 1.f ? near : signed_like(fma(-1.f - e.fraction, two_to(e.power), 1.f), x);
}

/// The natural logarithm, or the `Binary` one.
template <bool Binary, class T>
ES_FN T logarithm(T x) {
  const auto subnormal = x < 0x1p-126f;
  const auto bits = view<int>(subnormal ? x * 0x1p24f : x) - 0x3f3504f3;
  const T m = view<float>((bits & 0x7fffff) + 0x3f3504f3);  // In [√½, √2).
  const T power = convert<float>(bits >> 23) - (subnormal ? all<T>(24) : T{});
  // ln(m) = 2 atanh(s), by its series.
  const T s = (m - 1.f) / (m + 1.f), z = s * s;
  const T ln_m = fma(s * z, polynomial(z, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9), s + s);
  const T result = Binary ? fma(ln_m, 1.44269504f, power)
                          : fma(power, 0.693359375f, fma(power, -2.12194440e-4f, ln_m));
  const T edge = x == 0 ? all<T>(lowest<float>()) : x < 0 ? all<T>(__builtin_nanf("")) : x;
  return ((x > 0) & (x < highest<float>())) ? result : edge;
}

template <class T>
ES_FN T log(T x) {
  return logarithm<false>(x);
}

template <class T>
ES_FN T log2(T x) {
  return logarithm<true>(x);
}

/// It works in double precision, so that a power that is a float comes out exactly.
template <class T>
ES_FN T pow(T x, T y) {
  const auto bits = view<int>(abs(x)) - 0x3f3504f3;
  const auto m = convert<double>(view<float>((bits & 0x7fffff) + 0x3f3504f3));  // In [√½, √2).
  const auto s = (m - 1.) / (m + 1.), z = s * s;
  const auto series =
      1. +
      z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * (1. / 11 + z * (1. / 13))))));
  const auto power =
      convert<double>(y) * (convert<double>(bits >> 23) + 2.8853900817779268 * s * series);
  const T rough = convert<float>(power), shifted = rough + kRounder;
  const auto r = (power - convert<double>(shifted - kRounder)) * 0.69314718055994531;
  const auto tail = 1. / 24 + r * (1. / 120 + r * (1. / 720 + r * (1. / 5040 + r * (1. / 40320))));
  const T size = convert<float>(1. + r * (1. + r * (0.5 + r * (1. / 6 + r * tail)))) *
                 two_to(view<int>(shifted) - view<int>(kRounder));
  const T result = (x < 0) & (round(0.5f * y) != 0.5f * y) ? -size : size;
  const T is_usual = truth<T>((abs(x) >= 0x1p-126f) & (abs(x) < highest<float>()) &
                              (abs(rough) < 125.f) & ((x > 0) | (round(y) == y)));
  if (__builtin_expect(!any_lane(is_usual == 0), 1)) return result;
  const auto rest_by_libm = [](float base, float exponent, float usual, float found) {
    return usual != 0 ? found : __builtin_powf(base, exponent);
  };
  return each_lane(rest_by_libm, x, y, is_usual, result);
}

template <class T>
ES_FN T atan2(T y, T x) {
  const T across = abs(x), up = abs(y);
  const T quotient = (up < across ? up : across) / (up < across ? across : up);
  const T ratio = across == up ? (up == 0 ? T{} : all<T>(1.f)) : quotient;
  // atan(r) = π/4 + atan((r − 1) / (r + 1)), which brings r within ±tan(π/8) for the series.
  const auto turned = ratio > 0.414213562f;
  const T r = turned ? (ratio - 1.f) / (ratio + 1.f) : ratio, z = r * r;
  T angle = fma(
      r * z,
      polynomial(z, -1.f / 3, 1.f / 5, -1.f / 7, 1.f / 9, -1.f / 11, 1.f / 13, -1.f / 15, 1.f / 17),
      r);
  angle = turned ? angle + 0.785398163f : angle;
  angle = up > across ? 1.57079633f - angle : angle;
  return signed_like(view<int>(x) < 0 ? 3.14159265f - angle : angle, y);
}

template <class T>
ES_FN T log1p(T x) {
  // The quotient makes up for what rounding the sum lost.
  const T sum = 1.f + x;
  return ((sum == 1.f) | (sum == highest<float>())) ? x : log(sum) * (x / (sum - 1.f));
}

/// sin(x + `Quarters` · π/2).
template <int Quarters, class T>
ES_FN T turned_sine(T x) {
  const T shifted = fma(x, 0.636619772f, kRounder), n = shifted - kRounder;
  // The first three parts of π/2 are short enough that their products with n are exact.
  T r = fma(n, -0x1.fb4p-12f, fma(n, -0x1.92p0f, x));
  r = fma(n, -0x1.68c234p-39f, fma(n, -0x1.444p-24f, r));
  const T z = r * r;
  const T sine = fma(r * z, polynomial(z, -0.166666542f, 0.00833212863f, -0.000195104469f), r);
  const T cosine = polynomial(z, 1.f, -0.5f, 0.0416666205f, -0.00138866727f, 2.4381754e-05f);
  const auto quarter = view<int>(shifted) + Quarters;
  const T wave = (quarter & 1) != 0 ? cosine : x == 0 ? x : sine;
  const T result = (quarter & 2) != 0 ? -wave : wave;
  if (__builtin_expect(!any_lane(abs(x) >= 8192.f), 1)) return result;
  const auto far_by_libm = [](float angle, float near) {
    if (!(abs(angle) >= 8192.f)) return near;
    return Quarters == 0 ? __builtin_sinf(angle) : __builtin_cosf(angle);
  };
  return each_lane(far_by_libm, x, result);
}

template <class T>
ES_FN T sin(T x) {
  return turned_sine<0>(x);
}

template <class T>
ES_FN T cos(T x) {
  return turned_sine<1>(x);
}

}  // namespace espalier::kernels

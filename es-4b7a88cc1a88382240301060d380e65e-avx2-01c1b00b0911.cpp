// The CPU's skeletons for kernels without a product. One thread does a whole row.

// A row of a blocked sparse matrix times a dense matrix, on the CPU.

// What an op's body may call on the CPU. A scalar and a vector's lane get the same bits. The
// polynomials are minimax fits over the ranges given, and results are within a few ulp.

// Vectors on the CPU: GCC's extension, since immintrin.h alone takes longer to compile than a
// kernel. A value that is the same across a row stays a scalar, so most of this takes either.

// The words of generated code that mean the same on both targets.

// What every kernel builds on, on either target. Kernels include no standard or toolkit header.

#ifdef __CUDACC__
#define ES_FN __device__ __forceinline__
#define ES_INLINE
#define ES_EACH(Column, name) [&](Column name)
#define ES_UNROLL _Pragma("unroll")
#else
#define ES_FN inline __attribute__((always_inline))
#define ES_INLINE __attribute__((always_inline))
// A row's last run may be shorter, which makes it another type.
#define ES_EACH(Column, name) [&](auto name) ES_INLINE
#define ES_UNROLL _Pragma("GCC unroll 32")
#endif

namespace espalier::kernels {

using i8 = signed char;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using i64 = long;
using u64 = unsigned long;

// These exist only in memory. In registers they are int or float.
enum class bool8 : u8 {};
enum class f16 : u16 {};
enum class bf16 : u16 {};

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class T>
ES_FN constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class To, class From>
ES_FN To bit_cast(From from) {
#ifdef __CUDACC__
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
#else
  return __builtin_bit_cast(To, from);
#endif
}

}  // namespace espalier::kernels

#define ES_OP(name, parameters, ...) \
  struct name {                      \
    template <class T>               \
    ES_FN static T at parameters {   \
      return __VA_ARGS__;            \
    }                                \
  };
#define ES_OP1(name, ...) ES_OP(name, (T x), __VA_ARGS__)
#define ES_OP2(name, ...) ES_OP(name, (T x, T y), __VA_ARGS__)
#define ES_OP3(name, ...) ES_OP(name, (T x, T y, T z), __VA_ARGS__)

namespace espalier::kernels {

/// Columns `at` to `at + Count`, in a register of `Lanes`. It is the thread's `step`th in its row.
template <int Lanes, int Count = Lanes>
struct Run {
  int at, step;

  ES_FN Run moved_to(int column) const { return {column, step}; }
};

/// What a product's skeleton reads by itself. See `Contract` and `Relation`.
struct Operands {
  const void* weight;
  const int* sources;
  const int* order;
  const void* input;
  /// Of a relation in segments.
  const int *starts, *picks;
  i64 pitch;

  /// What a position that is in the tap's segment reads.
  template <int Span>
  ES_FN int in_segment(int tap, i64 position) const {
    return sources[tap % Span * pitch + (picks != nullptr ? picks[position] : position)];
  }
};

/// Split-K on a GPU: `shares` blocks take part of a tile's steps each. They meet in `partials`, and
/// count themselves in the tile's entry of `arrivals`.
struct Sharing {
  void* partials;
  u32* arrivals;
  i64 shares;
};

/// `index / size`, for an index that is not negative, without the slow 64-bit division.
/// `reciprocal` is (2⁶⁴ − 1) / size, so the estimate is at most 1 too small.
ES_FN i64 quotient(u64 index, u64 size, u64 reciprocal) {
#ifdef __CUDA_ARCH__
  const u64 estimate = __umul64hi(index, reciprocal);
#else
  const u64 estimate = u64(static_cast<__uint128_t>(index) * reciprocal >> 64);
#endif
  return i64(estimate + (index - estimate * size >= size));
}

ES_FN bool within(i64 index, i64 first, i64 last) { return first <= index && index < last; }

template <class T>
ES_FN T highest() {
  if constexpr (is_same<T, float>) {
    return bit_cast<float>(0x7f800000);
  } else {
    return T(~0ul >> (65 - 8 * sizeof(T)));
  }
}

template <class T>
ES_FN T lowest() {
  return -highest<T>() - T(!is_same<T, float>);
}

/// Drops the fraction and saturates; NaN gives 0.
template <class T>
ES_FN T truncated(float x) {
  const float limit = -float(lowest<T>());
  return x != x ? 0 : x >= limit ? highest<T>() : x <= -limit ? lowest<T>() : T(x);
}

}  // namespace espalier::kernels

namespace espalier::kernels {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

template <class T, int Lanes>
struct VectorOf {
  using type __attribute__((vector_size(sizeof(T) * Lanes))) = T;
};

template <class T, int Lanes = kLanes>
using Vec = typename VectorOf<T, Lanes>::type;

template <class T>
constexpr bool is_vector = sizeof(T) > 8;

template <class T>
ES_FN auto lane(T x, int index) {
  if constexpr (is_vector<T>) {
    return x[index];
  } else {
    return x;
  }
}

template <class T>
using Element = decltype(lane(T{}, 0));

/// `x` as a `T`, in every lane.
template <class T, class X>
ES_FN T all(X x) {
  if constexpr (is_vector<X>) {
    return x;
  } else {
    return Element<T>(x) - T{};  // Adding zero would turn -0 into +0.
  }
}

/// Each lane as an `E`, by C's rules.
template <class E, class T>
ES_FN auto convert(T x) {
  if constexpr (is_vector<T>) {
    return __builtin_convertvector(x, Vec<E>);
  } else {
    return E(x);
  }
}

/// The same bits, as lanes of `E`.
template <class E, class T>
ES_FN auto view(T x) {
  return bit_cast<decltype(convert<E>(x))>(x);
}

/// GCC vectorises a loop over arrays, but not one over a vector's lanes.
template <class T>
struct LaneArray {
  T at[kLanes];
};

template <class F, class... Ts>
ES_FN auto over_lanes(F f, const LaneArray<Ts>&... operands) {
  using Result = decltype(f(operands.at[0]...));
  LaneArray<Result> result;
  for (int i = 0; i < kLanes; ++i) result.at[i] = f(operands.at[i]...);
  return bit_cast<Vec<Result>>(result);
}

template <class F, class T, class... Rest>
ES_FN auto each_lane(F f, T x, Rest... rest) {
  if constexpr (is_vector<T>) {
    return over_lanes(f, bit_cast<LaneArray<Element<T>>>(x),
                      bit_cast<LaneArray<Element<Rest>>>(rest)...);
  } else {
    return f(x, rest...);
  }
}

template <class Mask>
ES_FN bool any_lane(Mask mask) {
  if constexpr (is_vector<Mask>) {
    const auto lanes = bit_cast<LaneArray<int>>(mask);
    int any = 0;
    for (const int one : lanes.at) any |= one;
    return any != 0;
  } else {
    return mask;
  }
}

template <class T, class Mask>
ES_FN T truth(Mask mask) {
  return mask ? all<T>(1) : all<T>(0);
}

template <class Op, class... Ts>
ES_FN auto map(Ts... operands) {
  using T = decltype((Ts{} + ...));
  return Op::at(all<T>(operands)...);
}

template <class T>
ES_FN T or_zero(bool present, T x) {
  return present ? x : T{};
}

ES_FN Vec<int> lane_numbers() {
  Vec<int> numbers{};
  ES_UNROLL
  for (int i = 0; i < kLanes; ++i) numbers[i] = i;
  return numbers;
}

/// Exchanges lanes 2i and 2i + 1.
template <class T>
ES_FN T swap_pairs(T x) {
  if constexpr (is_vector<T>) {
#ifdef __clang__
    const T given = x;
    ES_UNROLL
    for (int i = 0; i < kLanes; ++i) x[i] = given[i ^ 1];
#else
    x = __builtin_shuffle(x, convert<Element<decltype(x == x)>>(lane_numbers() ^ 1));
#endif
  }
  return x;
}

ES_FN i64 position(i64 start, int column) { return start + column; }

template <int Count>
ES_FN Vec<i64> position(i64 start, Run<kLanes, Count> run) {
  return start + run.at + convert<i64>(lane_numbers());
}

template <class T>
ES_FN T spread_over(int, T x) {
  return x;
}

template <class T, int Count>
ES_FN Vec<T> spread_over(Run<kLanes, Count>, T x) {
  return all<Vec<T>>(x);
}

template <class T, int Count, class F>
ES_FN Vec<T> lane_by_lane(bool present, Run<kLanes, Count> run, F f) {
  Vec<T> lanes{};
  if (!present) return lanes;
  for (int i = 0; i < Count; ++i) lanes[i] = f(run.at + i);
  return lanes;
}

}  // namespace espalier::kernels
// Functions for ops' bodies that are the same on both targets.

namespace espalier::kernels {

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

struct FlooredRemainder {
  template <class T>
  ES_FN T operator()(T x, T y) const {
    const T rest = truncated_remainder(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
  }
};

struct FlooredQuotient {
  template <class T>
  ES_FN T operator()(T x, T y) const {
    const T rest = truncated_remainder(x, y);
    const T borrow = rest != 0 && (rest < 0) != (y < 0);
    if constexpr (is_same<T, float>) {
      // The quotient is whole but for its rounding.
      const float whole = (x - rest) / y - borrow, shift = whole < 0 ? -0x1p23f : 0x1p23f;
      return y == 0 ? x / y : whole * whole < 0x1p46f ? whole + shift - shift : whole;
    } else {
      return y == 0 ? 0 : y == -1 ? T(-u64(x)) : x / y - borrow;
    }
  }
};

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

template <class T>
ES_FN T sqrt(T x) {
  return each_lane([](float one) { return __builtin_sqrtf(one); }, x);
}

template <class T>
ES_FN T rsqrt(T x) {
  return 1.f / sqrt(x);
}

template <class T>
ES_FN T pow(T x, T y) {
  return each_lane([](float base, float power) { return __builtin_powf(base, power); }, x, y);
}

ES_FN float pow(float x, float y) { return __builtin_powf(x, y); }

/// NaN passes through.
template <class T>
ES_FN T clamped(T x, float low, float high) {
  // GCC would compare and blend, at twice the cost.
#if defined(__AVX512F__) && !defined(__clang__)
  if constexpr (is_vector<T>) {
    x = __builtin_ia32_maxps512_mask(all<T>(low), x, x, -1, 4);
    return __builtin_ia32_minps512_mask(all<T>(high), x, x, -1, 4);
  }
#elif defined(__AVX2__) && !defined(__clang__)
  if constexpr (is_vector<T>) {
    return __builtin_ia32_minps256(all<T>(high), __builtin_ia32_maxps256(all<T>(low), x));
  }
#endif
  x = all<T>(low) > x ? all<T>(low) : x;
  return all<T>(high) < x ? all<T>(high) : x;
}

/// Adding this rounds a small float to an integer, which lands in the low bits.
constexpr float kRounder = 0x1.8p23f;

/// exp(x) = (1 + fraction) · 2^power.
template <class T>
struct Exponential {
  T fraction;
  decltype(view<int>(T{})) power;

  ES_FN explicit Exponential(T x) {
    const T shifted = fma(x, 1.44269504f, kRounder), n = shifted - kRounder;
    const T r = fma(n, 2.12194440e-4f, fma(n, -0.693359375f, x));  // In ±ln(2) / 2.
    fraction = fma(
        r * r, polynomial(r, 0.5f, 0.16666543f, 0.0416662822f, 0.00836657743f, 0.00139464365f), r);
    power = view<int>(shifted) - view<int>(kRounder);
  }
};

template <class I>
ES_FN auto two_to(I power) {
  return view<float>((power + 127) << 23);
}

template <class T>
ES_FN T exp(T x) {
  const Exponential<T> e(clamped(x, -105.f, 89.f));
  const T half = two_to(e.power >> 1);  // In two steps, to reach subnormals and infinity.
  return fma(e.fraction, half, half) * two_to(e.power - (e.power >> 1));
}

template <class T>
ES_FN T expm1(T x) {
  return abs(x) < 0.34f ? (x == 0 ? x : Exponential<T>(x).fraction) : exp(x) - 1.f;
}

template <class T>
ES_FN T sigmoid(T x) {
  // Most fused statements wait on this, so it is leaner than `Exponential`. At the clamps the scale
  // is 0 or infinite, and the result 1 or 0, as it is for 1 / (1 + exp(-x)).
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

template <class T>
ES_FN T log(T x) {
  const auto subnormal = x < 0x1p-126f;
  const auto bits = view<int>(subnormal ? x * 0x1p24f : x) - 0x3f3504f3;
  const T m = view<float>((bits & 0x7fffff) + 0x3f3504f3);  // In [√½, √2).
  const T power = convert<float>(bits >> 23) - (subnormal ? all<T>(24) : T{});
  // ln(m) = 2 atanh(s), by its series.
  const T s = (m - 1.f) / (m + 1.f), z = s * s;
  const T ln_m = fma(s * z, polynomial(z, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9), s + s);
  const T result = fma(power, 0.693359375f, fma(power, -2.12194440e-4f, ln_m));
  const T edge = x == 0 ? all<T>(lowest<float>()) : x < 0 ? all<T>(__builtin_nanf("")) : x;
  return ((x > 0) & (x < highest<float>())) ? result : edge;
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
// Loads, stores and conversions on the CPU.

// Stored types to register types, in portable code.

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
  // Adding a half moves a subnormal's bits to the bottom, and lets the hardware round them.
  if (rest < 0x38800000) return f16(sign | (bit_cast<u32>(bit_cast<float>(rest) + 0.5f) & 0x7ff));
  return f16(sign | (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13);
#endif
}

/// Likewise.
ES_FN bf16 narrow_to_bf16(float x) {
  const u32 bits = bit_cast<u32>(x);
  return bf16((x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

}  // namespace espalier::kernels

namespace espalier::kernels {

ES_FN Vec<float> from_f16(Vec<u16> bits) {
#if defined(__AVX512F__)
  return __builtin_ia32_vcvtph2ps512_mask(Vec<short>(bits), Vec<float>{}, -1, 4);
#elif defined(__AVX2__)
  return __builtin_ia32_vcvtph2ps256(Vec<short>(bits));
#else
  Vec<float> result{};
  for (int i = 0; i < kLanes; ++i) result[i] = widen(f16(bits[i]));
  return result;
#endif
}

ES_FN Vec<u16> to_f16(Vec<float> x) {
#if defined(__AVX512F__)
  return Vec<u16>(__builtin_ia32_vcvtps2ph512_mask(x, 0, Vec<short>{}, -1));
#elif defined(__AVX2__)
  return Vec<u16>(__builtin_ia32_vcvtps2ph256(x, 0));
#else
  return each_lane([](float one) { return u16(narrow_to_f16(one)); }, x);
#endif
}

/// Rounds to nearest even. The result is in the upper 16 bits.
ES_FN Vec<u32> to_bf16(Vec<float> x) {
  const Vec<u32> bits = view<u32>(x);
  return x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
}

/// Bytes go to and from ints by way of 16 bits. In one step GCC would take them one by one.
template <class Half, class Bytes>
ES_FN Vec<int> from_bytes(Bytes bytes) {
  return __builtin_convertvector(__builtin_convertvector(bytes, Vec<Half>), Vec<int>);
}

template <class T, class Lanes>
ES_FN Vec<T> low_bits(Lanes lanes) {
  return __builtin_convertvector(convert<u16>(lanes), Vec<T>);
}

// Sanitizers see neither masked accesses nor those that pass the caches.
#ifdef ES_SANITIZED
constexpr bool kPlainAccess = true;
#else
constexpr bool kPlainAccess = false;
#endif

template <class T, int Count>
ES_FN Vec<T> read(const void* from) {
  if constexpr (!kPlainAccess && Count < kLanes && sizeof(T) == 4) {
#if defined(__AVX512F__)
    return Vec<T>(__builtin_ia32_loadups512_mask(static_cast<const float*>(from), Vec<float>{},
                                                 (1 << Count) - 1));
#elif defined(__AVX2__)
    return Vec<T>(
        __builtin_ia32_maskloadps256(static_cast<const Vec<float>*>(from), lane_numbers() < Count));
#endif
  }
  Vec<T> lanes{};
  __builtin_memcpy(&lanes, from, Count * sizeof(T));
  return lanes;
}

template <int Count, class V>
ES_FN void write(void* to, V lanes) {
  if constexpr (!kPlainAccess && Count < kLanes && sizeof(lanes[0]) == 4) {
#if defined(__AVX512F__)
    return __builtin_ia32_storeups512_mask(static_cast<float*>(to), Vec<float>(lanes),
                                           (1 << Count) - 1);
#elif defined(__AVX2__)
    return __builtin_ia32_maskstoreps256(static_cast<Vec<float>*>(to), lane_numbers() < Count,
                                         Vec<float>(lanes));
#endif
  }
  __builtin_memcpy(to, &lanes, Count * sizeof(lanes[0]));
}

/// Lanes past the run's end are zero.
template <class T, int Count>
ES_FN auto load(const T* row, Run<kLanes, Count> run) {
  const T* from = row + run.at;
  if constexpr (is_same<T, f16>) {
    return from_f16(read<u16, Count>(from));
  } else if constexpr (is_same<T, bf16>) {
    return view<float>(__builtin_convertvector(read<u16, Count>(from), Vec<u32>) << 16);
  } else if constexpr (is_same<T, i8>) {
    return from_bytes<short>(read<i8, Count>(from));
  } else if constexpr (sizeof(T) == 1) {
    return from_bytes<u16>(read<u8, Count>(from));
  } else {
    return read<T, Count>(from);
  }
}

template <class T>
ES_FN auto load(const T* row, int column) {
  return widen(row[column]);
}

/// How far ahead of a stream its lines are asked for. The hardware's prefetcher stops at each page.
constexpr int kAheadBytes = 4096;

template <int Bytes>
ES_FN void prefetch(const void* first) {
  ES_UNROLL
  for (int at = 0; at < Bytes; at += 64) __builtin_prefetch(static_cast<const char*>(first) + at);
}

/// Brings a row into L2.
template <int Width, class T>
ES_FN void prefetch_row(const T* tensor, i64 row) {
  for (unsigned at = 0; at < Width * sizeof(T); at += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(tensor + row * Width) + at, 0, 2);
  }
}

/// For a tensor that the kernel reads from end to end.
template <class T, class Column>
ES_FN auto load_stream(const T* row, Column run) {
  __builtin_prefetch(reinterpret_cast<const char*>(row + run.at) + kAheadBytes);
  return load(row, run);
}

template <class T, class Column>
ES_FN auto load_if(bool present, const T* row, Column column) {
  return present ? load(row, column) : decltype(load(row, column)){};
}

template <class T, class X>
ES_FN auto as_stored(X value) {
  const auto lanes = all<Vec<Element<X>>>(value);
  if constexpr (is_same<T, f16>) {
    return to_f16(lanes);
  } else if constexpr (is_same<T, bf16>) {
    return convert<u16>(to_bf16(lanes) >> 16);
  } else if constexpr (sizeof(T) == 1) {
    return low_bits<u8>(lanes);
  } else {
    return lanes;
  }
}

template <class T, int Count, class X>
ES_FN void store(T* row, Run<kLanes, Count> run, X value) {
  __builtin_prefetch(reinterpret_cast<const char*>(row + run.at) + kAheadBytes, 1);
  write<Count>(row + run.at, as_stored<T>(value));
}

/// Writes past the caches, where the processor can. `to` is aligned to the vector's size.
template <class V>
ES_FN void write_through(void* to, V lanes) {
#ifdef __x86_64__
  if constexpr (!kPlainAccess && sizeof(V) >= 16 && sizeof(V) <= sizeof(Vec<float>)) {
    const auto floats = bit_cast<Vec<float, sizeof(V) / 4>>(lanes);
#ifdef __clang__
    return __builtin_nontemporal_store(floats, static_cast<Vec<float, sizeof(V) / 4>*>(to));
#else
    if constexpr (sizeof(V) == 16) return __builtin_ia32_movntps(static_cast<float*>(to), floats);
#ifdef __AVX2__
    if constexpr (sizeof(V) == 32)
      return __builtin_ia32_movntps256(static_cast<float*>(to), floats);
#endif
#ifdef __AVX512F__
    if constexpr (sizeof(V) == 64)
      return __builtin_ia32_movntps512(static_cast<float*>(to), floats);
#endif
#endif
  }
#endif
  write<kLanes>(to, lanes);
}

/// For a result whose rows are whole cache lines. See `bypasses_cache`.
template <class T, int Count, class X>
ES_FN void store_stream(i64 bypass, T* row, Run<kLanes, Count> run, X value) {
  if (Count == kLanes && bypass != 0) return write_through(row + run.at, as_stored<T>(value));
  store(row, run, value);
}

/// Orders what `store_stream` wrote before all that follows.
ES_FN void finish_streams() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

/// `x` as the dtype `T` would hold it, in that dtype's register type.
template <class T, class X>
ES_FN auto to(X x) {
  constexpr bool real = is_same<Element<X>, float>;
  if constexpr (!is_vector<X> && (is_same<T, f16> || is_same<T, bf16>)) {
    return to<T>(all<Vec<X>>(x))[0];
  } else if constexpr (is_same<T, f16>) {
    return from_f16(to_f16(convert<float>(x)));
  } else if constexpr (is_same<T, bf16>) {
    return view<float>(to_bf16(convert<float>(x)) & 0xffff0000);
  } else if constexpr (is_same<T, bool8>) {
    return convert<int>(x != 0) & 1;
  } else if constexpr (is_same<T, u8> && real) {
    return convert<int>(x > 0 ? (x < 255 ? x : all<X>(255)) : X{});
  } else if constexpr (is_same<T, u8>) {
    return convert<int>(x) & 255;
  } else if constexpr (is_same<T, i8> && real) {
    return convert<int>(x > -128 ? (x < 127 ? x : all<X>(127)) : x == x ? all<X>(-128) : X{});
  } else if constexpr (is_same<T, i8>) {
    return ((convert<int>(x) & 255) ^ 128) - 128;
  } else if constexpr (real && !is_same<T, float>) {
    return each_lane([](float one) { return truncated<T>(one); }, x);
  } else {
    return convert<T>(x);
  }
}

template <int Count, class X>
ES_FN void stage(float* row, Run<kLanes, Count> run, X value) {
  write<kLanes>(row + run.at, all<Vec<float>>(value));  // Staged rows are padded.
}

}  // namespace espalier::kernels

namespace espalier::kernels {

/// The sums, [Rows, Width], over blocks of [Rows, Depth]. They are found a tile at a time, in
/// registers. Each adds its terms in order, so its bits do not depend on the tile's shape.
template <int Rows, int Depth, int Width>
struct BlockSums {
  static constexpr int kTileRows = 4, kTileColumns = (kLanes == 16 ? 4 : 3) * kLanes;
  /// In straight code every address is a constant away from the block's.
  static constexpr int kUnrolled = Depth < 16 ? Depth : 16;

  float sums[Rows * Width];

  template <int Height, int Columns>
  struct Tile {
    static constexpr int kVectors = (Columns + kLanes - 1) / kLanes;

    int row, column;
    Vec<float> sums[Height][kVectors];

    /// Calls `f` for each run of a row of the tile, which starts at `first`.
    template <class F>
    ES_FN static void runs(int first, F f) {
      constexpr int kWhole = Columns / kLanes;
      ES_UNROLL
      for (int v = 0; v < kWhole; ++v) f(Run<kLanes>{first + v * kLanes, v});
      if constexpr (kWhole < kVectors)
        f(Run<kLanes, Columns % kLanes>{first + kWhole * kLanes, kWhole});
    }

    template <class Block, class Dense>
    ES_FN void add_term(int k, Block block, Dense dense) {
      Vec<float> x[kVectors];
      runs(k * Width + column,
           [&](auto run) ES_INLINE { x[run.step] = all<Vec<float>>(dense(run)); });
      ES_UNROLL
      for (int i = 0; i < Height; ++i) {
        const float factor = block((row + i) * Depth + k);
        ES_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[i][v] = fma(factor, x[v], sums[i][v]);
      }
    }

    /// `block` reads an element of a block, and `dense` a run of the [Depth, Width] that it meets.
    template <class Block, class Dense>
    ES_FN void add(Block block, Dense dense) {
#pragma GCC unroll 1
      for (int first = 0; first < Depth; first += kUnrolled) {
        ES_UNROLL
        for (int k = 0; k < kUnrolled; ++k) {
          if (Depth % kUnrolled == 0 || first + k < Depth) add_term(first + k, block, dense);
        }
      }
    }
  };

  template <int Count>
  ES_FN void put(Run<kLanes, Count> run, Vec<float> value) {
    write<Count>(sums + run.at, value);
  }

  template <int Height, int Columns, class AddBlocks>
  ES_FN void fold_tile(int row, int column, AddBlocks add_blocks) {
    Tile<Height, Columns> tile{row, column, {}};
    add_blocks(tile);
    ES_UNROLL
    for (int i = 0; i < Height; ++i) {
      tile.runs((row + i) * Width + column,
                [&](auto run) ES_INLINE { put(run, tile.sums[i][run.step]); });
    }
  }

  template <int Columns, class AddBlocks>
  ES_FN void fold_panel(int column, AddBlocks add_blocks) {
    int row = 0;
#pragma GCC unroll 1
    for (; row + kTileRows <= Rows; row += kTileRows)
      fold_tile<kTileRows, Columns>(row, column, add_blocks);
    if constexpr (Rows % kTileRows != 0)
      fold_tile<Rows % kTileRows, Columns>(row, column, add_blocks);
  }

  /// `add_blocks(tile)` calls `tile.add` for each block of the row.
  template <class AddBlocks>
  ES_FN void fold(AddBlocks add_blocks) {
    int column = 0;
#pragma GCC unroll 1
    for (; column + kTileColumns <= Width; column += kTileColumns)
      fold_panel<kTileColumns>(column, add_blocks);
    if constexpr (Width % kTileColumns != 0) fold_panel<Width % kTileColumns>(column, add_blocks);
  }
};

}  // namespace espalier::kernels
// Long float sums whose error does not grow with their length. Include it after a target's
// vector header.
//
// Terms are added up plainly in blocks. After each block `carry_over` moves the block's sum into a
// total, and leaves the part that the total lost to rounding as the start of the next block. This
// is Kahan's summation of the blocks, so the error is that of one block, and the loop over a
// block's terms has no extra instructions.

namespace espalier::kernels {

ES_OP2(Plus, x + y)
/// What the sum `x` of `y` and `z` lost to rounding. An infinite sum loses nothing.
ES_OP3(RoundedOff, x - x == 0 ? y - x + z : T{})

template <class T>
ES_FN void carry_over(T& total, T& block) {
  const T next = map<Plus>(total, block);
  block = map<RoundedOff>(next, total, block);
  total = next;
}

/// Calls `f` for the matching vectors of two accumulators. A row of vectors has its own overload.
template <class T, class F>
ES_FN void each_run(T& a, T& b, F f) {
  f(a, b);
}

/// Divides a loop's range into blocks of `Length`. The loop adds into a `Sums`:
///
///     auto blocks = in_blocks<32>(first, last, sums);
///     do {
///       for (i64 e = blocks.first; e < blocks.last; ++e) sums += term(e);
///     } while (blocks.next(sums));
template <int Length, class Sums>
struct Blocks {
  i64 first, last, end;
  /// `totals` is not touched until a second block is needed, since most lists are short.
  bool carried = false;
  Sums totals;

  ES_FN Blocks(i64 from, i64 to) : first(from), last(smaller(from + Length, to)), end(to) {}

  /// After the last block, it leaves the whole sum in `sums` and returns false.
  ES_FN bool next(Sums& sums) {
    if (__builtin_expect(last == end, 1)) {
      if (carried) {
        each_run(totals, sums,
                 [](auto& total, auto& sum) ES_INLINE { sum = map<Plus>(total, sum); });
      }
      return false;
    }
    if (!carried)
      each_run(totals, sums, [](auto& total, auto sum) ES_INLINE { total = decltype(sum){}; });
    each_run(totals, sums, [](auto& total, auto& sum) ES_INLINE { carry_over(total, sum); });
    carried = true;
    first = last;
    last = smaller(first + Length, end);
    return true;
  }
};

template <int Length, class Sums>
ES_FN Blocks<Length, Sums> in_blocks(i64 first, i64 last, const Sums&) {
  return {first, last};
}

}  // namespace espalier::kernels

// The copy of the arguments tells the compiler that no store can change them.
#define ES_KERNEL(name, ...)                                                                    \
  extern "C" __attribute__((visibility("default"))) void name(const Args* arguments, i64 block, \
                                                              void* scratch) {                  \
    const Args a = *arguments;                                                                  \
    __VA_ARGS__::run(a, block, scratch);                                                        \
  }

namespace espalier::kernels {

struct Team {};
constexpr Team alone;

ES_FN i64 index_at(Team, const int* table, i64 index) { return table[index]; }

/// For looking ahead, which may lead past the table's end.
ES_FN i64 index_within(const int* table, i64 index, i64 length) {
  return u64(index) < u64(length) ? table[index] : 0;
}

/// Computes `Count` runs before it stores any, so that the compiler can interleave their chains.
template <int Count, class F, class... Stores>
ES_FN void side_by_side(F f, int step, Stores... stores) {
  if constexpr (Count == 0) {
    (stores(), ...);
  } else {
    side_by_side<Count - 1>(f, step + 1, stores..., f(Run<kLanes>{step * kLanes, step}));
  }
}

/// Calls `f` for each run of a row. Unrolling keeps the kept values of a short row in registers.
/// A costly `f` returns a function that does its stores.
template <int Width, int Lanes, class F>
ES_FN void columns(Team, F f) {
  static_assert(Lanes == kLanes, "the compiler's target is not the one that was asked for");
  constexpr int kSteps = Width / Lanes;
  constexpr Run<Lanes, Width % Lanes> kRest{kSteps * Lanes, kSteps};
  if constexpr (is_same<decltype(f(Run<Lanes>{})), void>) {
#pragma GCC unroll 4
    for (int step = 0; step < kSteps; ++step) f(Run<Lanes>{step * Lanes, step});
    if constexpr (Width % Lanes != 0) f(kRest);
  } else {
    if constexpr (kSteps >= 4) {
#pragma GCC unroll 1
      for (int step = 0; step + 4 <= kSteps; step += 4) side_by_side<4>(f, step);
    }
    side_by_side<kSteps % 4>(f, kSteps / 4 * 4);
    if constexpr (Width % Lanes != 0) f(kRest)();
  }
}

/// Likewise with no loop left, for a row that fits in the registers.
template <int Width, int Lanes, class F>
ES_FN void unrolled(Team, F f) {
  constexpr int kSteps = Width / Lanes;
  ES_UNROLL
  for (int step = 0; step < kSteps; ++step) f(Run<Lanes>{step * Lanes, step});
  if constexpr (Width % Lanes != 0) f(Run<Lanes, Width % Lanes>{kSteps * Lanes, kSteps});
}

/// A row of values that one pass leaves for the next.
template <class T, int Width>
struct Kept {
  Vec<T> runs[(Width + kLanes - 1) / kLanes];

  template <class R, class X>
  ES_FN void put(R run, X value) {
    runs[run.step] = all<Vec<T>>(value);
  }
  template <class R>
  ES_FN Vec<T> operator[](R run) const {
    return runs[run.step];
  }
};

/// A row that may be in registers must be indexed by constants alone.
template <class T, int Width, class F>
ES_FN void each_run(Kept<T, Width>& a, Kept<T, Width>& b, F f) {
  constexpr int kSteps = (Width + kLanes - 1) / kLanes;
  if constexpr (kSteps <= 24) {
    ES_UNROLL
    for (int step = 0; step < kSteps; ++step) f(a.runs[step], b.runs[step]);
  } else {
    for (int step = 0; step < kSteps; ++step) f(a.runs[step], b.runs[step]);
  }
}

template <class T, int Width, int Lanes, class... Start>
ES_FN Kept<T, Width> keep(Team team, Start... start) {
  Kept<T, Width> kept;
  (columns<Width, Lanes>(
       team, ES_EACH(Run<Lanes>, run) { kept.put(run, start); }),
   ...);
  return kept;
}

/// Two chains take the runs in turn, which halves the wait.
template <class Op, class T>
struct Fold {
  Vec<T> lanes, other;

  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count>, X value) {
    const Vec<T> before = lanes, next = map<Op>(before, value);
    lanes = other;
    other = Count == kLanes ? next : convert<T>(lane_numbers()) < Count ? next : before;
  }

  ES_FN T total(Team) const { return butterfly<kLanes / 2>(Op::at(lanes, other))[0]; }

  template <int Distance>
  ES_FN static Vec<T> butterfly(Vec<T> x) {
    Vec<T> partner{};
#ifdef __clang__
    ES_UNROLL
    for (int i = 0; i < kLanes; ++i) partner[i] = x[i ^ Distance];
#else
    partner = __builtin_shuffle(x, convert<Element<decltype(x == x)>>(lane_numbers() ^ Distance));
#endif
    if constexpr (Distance > 1) {
      return butterfly<Distance / 2>(Op::at(x, partner));
    } else {
      return Op::at(x, partner);
    }
  }
};

template <class Op, int Lanes, class T>
ES_FN Fold<Op, T> fold(T start) {
  return {all<Vec<T>>(start), all<Vec<T>>(start)};
}

/// A float sum of `Width` elements, or of any number if that is 0. Each chain is summed in blocks.
template <int Width>
struct RowSum {
  static constexpr int kBlockSteps = 64;
  static constexpr bool kLong = Width == 0 || Width > kBlockSteps* kLanes;

  Fold<Plus, float> block{};
  Vec<float> totals{};

  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count> run, X value) {
    block.add(run, value);
    if (kLong && __builtin_expect(u32(run.step) % kBlockSteps == kBlockSteps - 1, 0)) {
      carry_over(totals, block.lanes);
      carry_over(totals, block.other);
    }
  }

  ES_FN float total(Team team) {
    if (kLong) block.lanes += totals;
    return block.total(team);
  }
};

/// See `Summation::mean`.
template <int Width>
struct RowMean {
  RowSum<Width> differences;
  Vec<float> first{};

  template <int Count, class X>
  ES_FN void add(Run<kLanes, Count> run, X value) {
    if (run.step == 0) first = all<Vec<float>>(lane(value, 0));
    differences.add(run, value - first);
  }

  ES_FN float total(Team team) { return differences.total(team) * (1.f / Width) + first[0]; }
};

template <int Width, int Lanes>
ES_FN RowSum<Width> row_sum(Team) {
  return {};
}

template <int Width, int Lanes>
ES_FN RowMean<Width> row_mean(Team) {
  return {};
}

/// Calls `f(element, run)` for the runs that cover the elements from `first` up to `last`.
template <int Lanes, class F>
ES_FN void elements(Team, i64 first, i64 last, F f) {
  int step = 0;
#pragma GCC unroll 4
  for (; first + Lanes <= last; first += Lanes) f(first, Run<Lanes>{0, step++});
  for (; first < last; ++first) f(first, Run<Lanes, 1>{});
}

/// A row's statistics are a long chain of dependent instructions, which would leave the core idle.
/// So they are measured for a few rows together, as many as stay in L1, whose chains overlap.
template <class Statement, int Chunk>
struct Rows {
  static constexpr int kBatch = Statement::kMeasured == 0 || Chunk < 16 ? 1
                                : Chunk < 128                           ? Chunk / 16
                                                                        : 8;

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void*) {
    const i64 last = smaller(a.rows, (block + 1) * Chunk);
    for (i64 r = block * Chunk; r < last; r += kBatch) {
      const i64 count = kBatch > 1 ? smaller<i64>(kBatch, last - r) : 1;
      float measured[kBatch][Statement::kMeasured + 1];
#pragma GCC unroll 1
      for (i64 i = 0; i < count; ++i) Statement::measure(a, r + i, Team{}, measured[i]);
#pragma GCC unroll 1
      for (i64 i = 0; i < count; ++i) Statement::finish(a, r + i, Team{}, measured[i]);
    }
    finish_streams();
  }
};

/// For statements in which no op cares about rows. `a.rows` counts elements.
template <class Statement, int Chunk, int Lanes>
struct Flat {
  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void*) {
    const i64 last = smaller(a.rows, (block + 1) * Chunk);
    i64 r = block * Chunk;
    for (; r + Lanes <= last; r += Lanes) Statement::run(a, r, Run<Lanes>{});
    for (; r < last; ++r) Statement::run(a, r, Run<Lanes, 1>{});
    finish_streams();
  }
};

}  // namespace espalier::kernels

namespace espalier::kernels::generated0 {

ES_OP2(DivOp, x / y)
ES_OP2(MulOp, x* y)
ES_OP2(SubOp, x - y)

struct Args {
  i64 rows;
  float* out0;
  i64 bypass0;
  const float* in0;
  alignas(8) float s0;
  alignas(8) float s1;
};

struct Statement {
  template <class Run>
  ES_FN static void run(const Args& a, i64 r, Run c) {
    const auto v0 = load_stream(a.in0 + r, c);
    const auto v1 = map<MulOp>(v0, v0);
    const auto v2 = map<DivOp>(v1, a.s0);
    const auto v3 = map<SubOp>(v2, a.s1);
    store_stream(a.bypass0, a.out0 + r, c, v3);
  }
};

ES_KERNEL(es_mul_div_sub, Flat<Statement, 32768, 8>)

}  // namespace espalier::kernels::generated0

// What every kernel builds on, on either target. Kernels include no standard or toolkit header.
#pragma once

#ifdef __CUDACC__
#define ES_FN __device__ __forceinline__
#define ES_INLINE
#define ES_EACH(Column, name) [&](Column name)
#define ES_UNROLL _Pragma("unroll")
#define ES_SIMD
#else
#ifdef ES_FLATTENS
// GCC would optimise an `always_inline` function again in each of its callers, all the way up. It
// is quicker to flatten only the functions that remain.
#define ES_INLINE
#else
#define ES_INLINE __attribute__((always_inline))
#endif
#define ES_FN inline ES_INLINE
#define ES_OUT_OF_LINE __attribute__((noinline, flatten)) static
// The parameter is `auto` because a row's last run may be shorter, and then has another type.
#define ES_EACH(Column, name) [&](auto name) ES_INLINE
#define ES_UNROLL _Pragma("GCC unroll 32")
// Vectorises a loop of a task. Only the library compiles those for the CPU, and it has OpenMP.
#define ES_SIMD _Pragma("omp simd")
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

// Short vectors on a GPU: the few adjacent elements of a row that one thread holds. A value that is
// constant across a row stays a scalar, so most functions here accept a scalar or a vector.
#pragma once

#include "kernels/half.hpp"
#include "kernels/statement.hpp"

namespace espalier::kernels {

/// The alignment lets the compiler copy a `Vec` with accesses of up to 16 bytes.
template <class T, int Lanes>
struct alignas(sizeof(T) * Lanes < 16 ? sizeof(T) * Lanes : 16) Vec {
  T lanes[Lanes];
};

/// 0 for a scalar.
template <class T>
constexpr int lanes_of = 0;
template <class T, int Lanes>
constexpr int lanes_of<Vec<T, Lanes>> = Lanes;

template <class T>
ES_FN auto lane(const T& x, int index) {
  if constexpr (lanes_of<T> != 0) {
    return x.lanes[index];
  } else {
    return x;
  }
}

/// A vector with `f(i)` in lane i, or the scalar `f(0)` if `Lanes` is 0.
template <int Lanes, class F>
ES_FN auto generate(F f) {
  if constexpr (Lanes == 0) {
    return f(0);
  } else {
    Vec<decltype(f(0)), Lanes> result;
    ES_UNROLL
    for (int i = 0; i < Lanes; ++i) result.lanes[i] = f(i);
    return result;
  }
}

template <class Op, class... Ts>
ES_FN auto map(const Ts&... operands) {
  return generate<(lanes_of<Ts> | ...)>([&](int i) { return Op::at(lane(operands, i)...); });
}

template <class T>
ES_FN T or_zero(bool present, const T& x) {
  return generate<lanes_of<T>>([&](int i) { return present ? lane(x, i) : 0; });
}

/// Exchanges lanes 2i and 2i + 1.
template <class T>
ES_FN T swap_pairs(const T& x) {
  return generate<lanes_of<T>>([&](int i) { return lane(x, i ^ 1); });
}

ES_FN i64 position(i64 start, int column) { return start + column; }

template <int Lanes>
ES_FN Vec<i64, Lanes> position(i64 start, Run<Lanes> run) {
  return generate<Lanes>([&](int i) { return start + run.at + i; });
}

template <class T>
ES_FN T spread_over(int, T x) {
  return x;
}

template <class T, int Lanes>
ES_FN Vec<T, Lanes> spread_over(Run<Lanes>, T x) {
  return generate<Lanes>([&](int) { return x; });
}

template <class T, int Lanes, class F>
ES_FN Vec<T, Lanes> lane_by_lane(bool present, Run<Lanes> run, F f) {
  if (!present) return {};
  return generate<Lanes>([&](int i) { return T(f(run.at + i)); });
}

/// Converts a value in a register to the storage type `T`.
template <class T, class X>
ES_FN T narrow(X x) {
  if constexpr (is_same<T, f16>) {
    return narrow_to_f16(float(x));
  } else if constexpr (is_same<T, bf16>) {
#if __CUDA_ARCH__ >= 800
    u16 result;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(float(x)));
    return bf16(result);
#else
    const u32 bits = bit_cast<u32>(float(x));
    return bf16(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
  } else if constexpr (is_same<T, bool8>) {
    return bool8(x != 0);
  } else if constexpr (is_same<X, float> && is_same<T, u8>) {
    return u8(x > 0 ? smaller(x, 255.f) : 0.f);
  } else if constexpr (is_same<X, float> && is_same<T, i8>) {
    return i8(x > -128 ? smaller(x, 127.f) : x == x ? -128.f : 0.f);
  } else if constexpr (is_same<X, float> && !is_same<T, float>) {
    return truncated<T>(x);
  } else {
    return T(x);
  }
}

/// Rounds `x` to the dtype `T`, and returns it in that dtype's register type.
template <class T, class X>
ES_FN auto to(const X& x) {
  return generate<lanes_of<X>>([&](int i) { return widen(narrow<T>(lane(x, i))); });
}

/// `Bytes` as 32-bit words. The compiler would copy an array of narrower elements in narrow
/// accesses.
template <int Bytes>
using Words = Vec<u32, Bytes / 4>;

template <class T>
ES_FN auto load(const T* row, int column) {
  return widen(row[column]);
}

template <class T, int Lanes>
ES_FN auto load(const T* row, Run<Lanes> run) {
  using Stored = Vec<T, Lanes>;
  Stored stored;
  if constexpr (sizeof(T) < 4 && sizeof(Stored) >= 4) {
    stored = bit_cast<Stored>(*reinterpret_cast<const Words<sizeof(Stored)>*>(row + run.at));
  } else {
    stored = *reinterpret_cast<const Stored*>(row + run.at);
  }
  return generate<Lanes>([&](int i) { return widen(stored.lanes[i]); });
}

template <class T, class Column>
ES_FN auto load_if(bool present, const T* row, Column column) {
  decltype(load(row, column)) value{};
  if (present) value = load(row, column);
  return value;
}

/// Stores a run to global memory. It uses PTX because the compiler often splits a plain assignment
/// into 4-byte stores.
template <class T, int Lanes, class X>
ES_FN void store(T* row, Run<Lanes> run, const X& value) {
  using Stored = Vec<T, Lanes>;
  const Stored stored = generate<Lanes>([&](int i) { return narrow<T>(lane(value, i)); });
  const u64 to = __cvta_generic_to_global(row + run.at);
  if constexpr (sizeof(Stored) == 16) {
    const auto words = bit_cast<Words<16>>(stored);
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(words.lanes[0]),
                 "r"(words.lanes[1]), "r"(words.lanes[2]), "r"(words.lanes[3]));
  } else if constexpr (sizeof(Stored) == 8) {
    const auto words = bit_cast<Words<8>>(stored);
    asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(to), "r"(words.lanes[0]),
                 "r"(words.lanes[1]));
  } else if constexpr (sizeof(Stored) == 4) {
    *reinterpret_cast<u32*>(row + run.at) = bit_cast<u32>(stored);
  } else {
    *reinterpret_cast<Stored*>(row + run.at) = stored;
  }
}

}  // namespace espalier::kernels

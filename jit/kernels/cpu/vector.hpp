// SIMD vectors on the CPU. They use GCC's vector extension, since immintrin.h alone takes longer to
// compile than a kernel. A value that is constant across a row stays a scalar, so most functions
// here accept a scalar or a vector.
#pragma once

#include "kernels/statement.hpp"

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

/// A vector of int64, which fills two registers. GCC would keep a built-in vector of that size in
/// memory, and compare it one lane at a time. `map` applies an op to each half.
struct Wide {
  static constexpr int kHalf = kLanes / 2;
  VectorOf<i64, kHalf>::type low, high;

  ES_FN i64 operator[](int i) const { return i < kHalf ? low[i] : high[i - kHalf]; }
};

template <>
struct VectorOf<i64, kLanes> {
  using type = Wide;
};

template <class T, int Lanes = kLanes>
using Vec = typename VectorOf<T, Lanes>::type;

template <class T>
constexpr bool is_vector = requires(T x) {
  x[0];
};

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

/// It is `kLanes`, except for the halves of a `Wide`.
template <class V>
constexpr int lanes_of = sizeof(V) / sizeof(Element<V>);

/// Broadcasts a scalar `x` to every lane of a `T`. A vector is returned as it is.
template <class T, class X>
ES_FN T all(X x) {
  if constexpr (is_vector<X>) {
    return x;
  } else if constexpr (is_same<T, Wide>) {
    return {all<decltype(T::low)>(x), all<decltype(T::low)>(x)};
  } else {
    return Element<T>(x) - T{};  // Adding zero would turn -0 into +0.
  }
}

/// `convert` to or from a `Wide`. The recursion lists the lanes `I` of a half.
template <class E, int... I, class T>
ES_FN Vec<E> convert_halves(T x) {
  if constexpr (sizeof...(I) < Wide::kHalf) {
    return convert_halves<E, I..., sizeof...(I)>(x);
  } else if constexpr (is_same<E, i64>) {
    using Half = Vec<Element<T>, Wide::kHalf>;
    return {__builtin_convertvector(Half{x[I]...}, decltype(Wide::low)),
            __builtin_convertvector(Half{x[Wide::kHalf + I]...}, decltype(Wide::low))};
  } else {
    const auto low = __builtin_convertvector(x.low, Vec<E, Wide::kHalf>),
               high = __builtin_convertvector(x.high, Vec<E, Wide::kHalf>);
    return Vec<E>{low[I]..., high[I]...};
  }
}

/// Converts each lane to an `E`, by C's rules.
template <class E, class T>
ES_FN auto convert(T x) {
  if constexpr (is_same<E, Element<T>>) {
    return x;
  } else if constexpr (is_same<T, Wide> || (is_vector<T> && is_same<E, i64>)) {
    return convert_halves<E>(x);
  } else if constexpr (is_vector<T>) {
    return __builtin_convertvector(x, Vec<E, lanes_of<T>>);
  } else {
    return E(x);
  }
}

/// Reinterprets each lane as an `E`.
template <class E, class T>
ES_FN auto view(T x) {
  return bit_cast<decltype(convert<E>(x))>(x);
}

/// GCC vectorises a loop over arrays, but not one over a vector's lanes.
template <class V>
struct LaneArray {
  Element<V> at[lanes_of<V>];
};

template <class F, class V, class... Rest>
ES_FN auto over_lanes(F f, const LaneArray<V>& x, const LaneArray<Rest>&... rest) {
  using Result = Vec<decltype(f(x.at[0], rest.at[0]...)), lanes_of<V>>;
  LaneArray<Result> result;
  for (int i = 0; i < lanes_of<V>; ++i) result.at[i] = f(x.at[i], rest.at[i]...);
  return bit_cast<Result>(result);
}

template <class F, class T, class... Rest>
ES_FN auto each_lane(F f, T x, Rest... rest) {
  if constexpr (is_vector<T>) {
    return over_lanes(f, bit_cast<LaneArray<T>>(x), bit_cast<LaneArray<Rest>>(rest)...);
  } else {
    return f(x, rest...);
  }
}

template <class Mask>
ES_FN bool any_lane(Mask mask) {
  if constexpr (is_vector<Mask>) {
    const auto lanes = bit_cast<LaneArray<Mask>>(mask);
    Element<Mask> any = 0;
    for (const auto one : lanes.at) any |= one;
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
  if constexpr ((is_same<Ts, Wide> || ...)) {
    return Wide{Op::at(all<Wide>(operands).low...), Op::at(all<Wide>(operands).high...)};
  } else {
    return Op::at(all<decltype((Ts{} + ...))>(operands)...);
  }
}

/// Takes the lanes of `a` where the int `mask` is set, and else those of `b`.
template <class V>
ES_FN V blend(Vec<int> mask, V a, V b) {
  if constexpr (is_same<V, Wide>) {
    const Wide wide = convert<i64>(mask);
    return {wide.low ? a.low : b.low, wide.high ? a.high : b.high};
  } else {
    return mask ? a : b;
  }
}

template <class T>
ES_FN T or_zero(bool present, T x) {
  if constexpr (is_vector<T> || sizeof(T) != 4) {
    return present ? x : T{};
  } else {
    // A single element is too little work to repay a mispredicted branch.
    return bit_cast<T>(bit_cast<int>(x) & -int(present));
  }
}

ES_FN Vec<int> lane_numbers() {
  Vec<int> numbers{};
  ES_UNROLL
  for (int i = 0; i < kLanes; ++i) numbers[i] = i;
  return numbers;
}

/// Lane i is lane `from(i)` of `a` followed by `b`. `from` must take a number or a vector of them.
template <class V, class From>
ES_FN V shuffled(V a, V b, From from) {
#ifndef __clang__
  if constexpr (!is_same<V, Wide>) {
    return __builtin_shuffle(a, b, from(lane_numbers()));
  } else
#endif
  {
    LaneArray<V> result;
    ES_UNROLL
    for (int i = 0; i < kLanes; ++i) result.at[i] = (from(i) < kLanes ? a : b)[from(i) % kLanes];
    return bit_cast<V>(result);
  }
}

/// Exchanges lanes 2i and 2i + 1.
template <class T>
ES_FN T swap_pairs(T x) {
  if constexpr (is_vector<T>) x = shuffled(x, x, [](auto at) ES_INLINE { return at ^ 1; });
  return x;
}

ES_FN i64 position(i64 start, int column) { return start + column; }

template <int Count>
ES_FN Vec<i64> position(i64 start, Run<kLanes, Count> run) {
  const Wide lanes = convert<i64>(lane_numbers());
  return {start + run.at + lanes.low, start + run.at + lanes.high};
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
  if constexpr (is_same<T, i64>) {
    LaneArray<Wide> array{};
    for (int i = 0; i < Count; ++i) array.at[i] = f(run.at + i);
    return bit_cast<Wide>(array);
  } else {
    for (int i = 0; i < Count; ++i) lanes[i] = f(run.at + i);
    return lanes;
  }
}

}  // namespace espalier::kernels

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

/// Broadcasts a scalar `x` to every lane of a `T`. A vector is returned as it is.
template <class T, class X>
ES_FN T all(X x) {
  if constexpr (is_vector<X>) {
    return x;
  } else {
    return Element<T>(x) - T{};  // Adding zero would turn -0 into +0.
  }
}

/// Converts each lane to an `E`, by C's rules.
template <class E, class T>
ES_FN auto convert(T x) {
  if constexpr (is_vector<T>) {
    return __builtin_convertvector(x, Vec<E>);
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

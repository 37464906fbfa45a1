// The types and helpers that generated code uses in the same way on both targets.
#pragma once

#include "kernels/grid.hpp"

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

/// A run is `Count` adjacent columns from column `at`, held in a vector of `Lanes`. `step` is its
/// index among the runs that this thread takes of the row.
template <int Lanes, int Count = Lanes>
struct Run {
  int at, step;

  ES_FN Run moved_to(int column) const { return {column, step}; }
};

/// The pointers that a GEMM's kernel template reads directly, rather than through generated hooks:
/// the packed weight, the index map [taps, positions], the result row of each position, and the
/// source if it needs no prologue. See `GatherGemm` and `Relation` in the IR.
struct Operands {
  const void* weight;
  const int* sources;
  const int* order;
  const void* input;
  /// Only for a segmented index map, in which the positions from `starts[s]` up to `starts[s + 1]`
  /// have only the taps of segment s. See `RelationForm::Kind::segments`.
  const int *starts, *picks;
  i64 pitch;
  /// In place of an index map, for a dense convolution.
  Grid grid;

  /// The source row that a position reads for a tap. The position must be in the tap's segment.
  template <int Span>
  ES_FN int in_segment(int tap, i64 position) const {
    return sources[tap % Span * pitch + (picks != nullptr ? picks[position] : position)];
  }
};

/// The source row that a position reads for a tap, or -1, in a map that is not segmented.
template <class Statement, class Tables>
ES_FN int mapped_source(const Tables& operands, i64 positions, int tap, i64 position) {
  if constexpr (Statement::kGrid) return operands.grid.source_of(tap, u32(position));
  return Statement::kGathers ? operands.sources[tap * positions + position] : int(position);
}

/// The calls of one kernel that are launched together. Call i has the arguments at `i * stride`
/// bytes, and the blocks from `first_blocks[i]`.
struct BatchTable {
  const char* arguments;
  const i64* first_blocks;
  i64 calls, stride;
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

// Cumulative sums along lines. Floats are added in double precision.
//
// The positions are cut into chunks. One pass finds what each chunk carries into the next, a second
// chains the chunks, and a third scans each chunk from what it receives. If chunks hold whole
// lines, only the third runs.
#pragma once

#include "kernels/order/lines.hpp"

namespace espalier::kernels {

struct ScanChunks {
  ES_TASK(ScanChunks, "order/cumsum.hpp");
  static constexpr bool kVectorised = true;
  enum class Pass : int { measure, chain, scan };
  static constexpr int kMostColumns = 16;

  /// float32, or else int64.
  const void* values;
  void* sums;
  /// Eight bytes for each chunk and column, or null.
  void* carries;
  Lines lines;
  /// Each index takes one chunk, at `columns` adjacent columns.
  i64 positions, chunk, columns;
  Pass pass;
  bool real, reverse;

  /// Positions are counted in the direction of the scan.
  ES_FN i64 position(i64 step) const { return reverse ? positions - 1 - step : step; }
  /// The step after the last of the segment that has `step`.
  ES_FN i64 segment_end(i64 step) const {
    const i64 segment = lines.segment(position(step));
    return reverse ? positions - lines.start(segment) : lines.start(segment + 1);
  }

  template <class Sum>
  ES_FN void chain(i64 column) const {
    Sum* carry = static_cast<Sum*>(carries) + column;
    Sum total = 0;
    for (i64 first = 0; first < positions; first += chunk, carry += lines.inner) {
      const Sum own = *carry;
      *carry = total;
      total = segment_end(first) > first + chunk ? total + own : own;
    }
  }

  template <class T, class Sum>
  ES_FN void scan(i64 index) const {
    const i64 across = (lines.inner + columns - 1) / columns, column = index % across * columns;
    const i64 width = smaller(columns, lines.inner - column),
              last = smaller((index / across + 1) * chunk, positions);
    Sum* const carry = static_cast<Sum*>(carries) + index / across * lines.inner + column;
    const bool writes = pass == Pass::scan;
    Sum totals[kMostColumns];
    for (i64 c = 0; c < width; ++c) totals[c] = writes && carries != nullptr ? carry[c] : 0;
    const i64 stride = reverse ? -lines.inner : lines.inner;
    for (i64 step = index / across * chunk; step < last;) {
      const i64 end = segment_end(step), count = smaller(end, last) - step;
      const T* from = static_cast<const T*>(values) + position(step) * lines.inner + column;
      T* to = static_cast<T*>(sums) + position(step) * lines.inner + column;
      if (width == 1) {
        Sum total = totals[0];
        for (i64 i = 0; i < count; ++i) {
          total += from[i * stride];
          if (writes) to[i * stride] = T(total);
        }
        totals[0] = total;
      }
      for (i64 i = 0; width > 1 && i < count; ++i) {
        ES_SIMD
        for (i64 c = 0; c < width; ++c) totals[c] += from[i * stride + c];
        if (!writes) continue;
        ES_SIMD
        for (i64 c = 0; c < width; ++c) to[i * stride + c] = T(totals[c]);
      }
      step += count;
      for (i64 c = 0; step == end && c < width; ++c) totals[c] = 0;
    }
    for (i64 c = 0; !writes && c < width; ++c) carry[c] = totals[c];
  }

  ES_FN void operator()(i64 index) const {
    if (pass == Pass::chain) return real ? chain<double>(index) : chain<u64>(index);
    real ? scan<float, double>(index) : scan<u64, u64>(index);
  }
};

}  // namespace espalier::kernels

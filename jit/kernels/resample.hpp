// Resamples the middle axis of [outer, entries, inner], by a short list of terms for each new
// entry.
#pragma once

#include "kernels/move.hpp"

namespace espalier::kernels {

/// Entry e has the terms from `offsets`[e] up to `offsets`[e + 1].
struct Filter {
  const int *offsets, *sources;
  const float* weights;
  /// The terms of each entry if all have the same number, and else 0.
  i64 terms;
};

/// Divides the `size` elements of [outer, `entries`, `inner`] among the indices, `run` to each.
struct Stretches {
  i64 entries, inner, size, run;

  /// Calls `f(line, entry, column, count, at)` for each stretch of an index's elements within one
  /// entry. If `inner` is 1, it calls `along(line, first, last, at)` for each range of entries
  /// instead.
  template <class F, class Along>
  ES_FN void each(i64 index, F f, Along along) const {
    const i64 last = smaller((index + 1) * run, size);
    i64 at = index * run, column = at % inner, entry = at / inner % entries,
        line = at / inner / entries;
    for (; inner == 1 && at < last; at += entries - entry, entry = 0, ++line)
      along(line, entry, smaller(entries, entry + last - at), at - entry);
    for (; at < last; at += inner - column, column = 0) {
      f(line, entry, column, smaller(inner - column, last - at), at);
      if (++entry == entries) entry = 0, ++line;
    }
  }
};

/// Whether `x` takes the place of the largest so far. A NaN does.
ES_FN bool exceeds(float x, float largest) { return (x > largest) | (x != x); }

/// Written as a maximum and then a test for NaN, this needs no branch.
ES_FN float larger_or_nan(float most, float x) {
  const float larger = x > most ? x : most;
  return x != x ? x : larger;
}

struct Resample {
  ES_TASK(Resample, "resample.hpp");
  static constexpr bool kVectorised = true;
  enum class Kind : int { copy, sum, largest };

  const void* from;
  void* to;
  Filter filter;
  Stretches part;
  /// The source's entries.
  i64 in, element_bytes;
  Kind kind;

  /// Each element starts from `first(term, source)`, and takes in its other terms by `next`.
  template <class T, class First, class Next>
  ES_FN void fold(i64 index, First first, Next next) const {
    const auto stretch = [&](i64 line, i64 entry, i64 column, i64 count, i64 at) {
      T* const result = static_cast<T*>(to) + at;
      const int begin = filter.offsets[entry], end = filter.offsets[entry + 1];
      for (i64 c = 0; begin == end && c < count; ++c) result[c] = 0;
      for (int term = begin; term < end; ++term) {
        const T* row =
            static_cast<const T*>(from) + (line * in + filter.sources[term]) * part.inner + column;
        const float weight = filter.weights[term];
        if (term == begin) {
          ES_SIMD
          for (i64 c = 0; c < count; ++c) result[c] = first(weight, row[c]);
        } else {
          ES_SIMD
          for (i64 c = 0; c < count; ++c) result[c] = next(result[c], weight, row[c]);
        }
      }
    };
    const auto along = [&](i64 line, i64 entry, i64 last, i64 start) {
      const T* row = static_cast<const T*>(from) + line * in;
      T* const result = static_cast<T*>(to) + start;
      const auto evenly = [&]<int kTerms>() {
        for (; entry < last; ++entry) {
          const i64 term = entry * kTerms;
          T total = first(filter.weights[term], row[filter.sources[term]]);
          ES_UNROLL
          for (int i = 1; i < kTerms; ++i)
            total = next(total, filter.weights[term + i], row[filter.sources[term + i]]);
          result[entry] = total;
        }
      };
      if (filter.terms == 1) return evenly.template operator()<1>();
      if (filter.terms == 2) return evenly.template operator()<2>();
      for (int term = filter.offsets[entry]; entry < last; ++entry) {
        const int end = filter.offsets[entry + 1];
        T total = term < end ? first(filter.weights[term], row[filter.sources[term]]) : 0;
        for (++term; term < end; ++term)
          total = next(total, filter.weights[term], row[filter.sources[term]]);
        result[entry] = total;
        term = end;
      }
    };
    part.each(index, stretch, along);
  }

  ES_FN void operator()(i64 index) const {
    const auto same = [](float, auto x) { return x; };
    if (kind == Kind::sum) {
      fold<float>(
          index, [](float weight, float x) { return weight * x; },
          [](float sum, float weight, float x) { return sum + weight * x; });
    } else if (kind == Kind::largest) {
      fold<float>(index, same, [](float most, float, float x) { return larger_or_nan(most, x); });
    } else {
      with_bits(element_bytes, [&]<class Bits>(Bits) {
        fold<Bits>(index, same, [](Bits kept, float, Bits) { return kept; });
      });
    }
  }
};

/// For each element of a resampling to the largest, the entry of `x` that is the first largest.
struct FindLargest {
  ES_TASK(FindLargest, "resample.hpp");
  static constexpr bool kVectorised = true;
  const float* x;
  int* winners;
  Filter windows;
  Stretches part;
  i64 in;

  ES_FN void operator()(i64 index) const {
    // Takes `kColumns` neighbours at a time, so that their loop is vectorised.
    const auto find = [&]<int kColumns>(const float* values, i64 window, int* found) {
      float largest[kColumns];
      int best[kColumns];
      const int begin = windows.offsets[window], end = windows.offsets[window + 1];
      const int first = begin < end ? windows.sources[begin] : 0;
      for (int c = 0; c < kColumns; ++c)
        best[c] = first, largest[c] = values[first * part.inner + c];
      for (int term = begin + 1; term < end; ++term) {
        const int source = windows.sources[term];
        ES_SIMD
        for (int c = 0; c < kColumns; ++c) {
          const float value = values[source * part.inner + c];
          best[c] += (source - best[c]) & -int(exceeds(value, largest[c]));
          largest[c] = larger_or_nan(largest[c], value);
        }
      }
      for (int c = 0; c < kColumns; ++c) found[c] = best[c];
    };
    part.each(
        index,
        [&](i64 line, i64 window, i64 column, i64 count, i64 at) {
          const float* values = x + line * in * part.inner + column;
          i64 c = 0;
          for (; c + 8 <= count; c += 8)
            find.template operator()<8>(values + c, window, winners + at + c);
          for (; c < count; ++c) find.template operator()<1>(values + c, window, winners + at + c);
        },
        [&](i64 line, i64 window, i64 last, i64 start) {
          for (; window < last; ++window)
            find.template operator()<1>(x + line * in, window, winners + start + window);
        });
  }
};

/// The gradient of a resampling to the largest. Each element adds up the gradients of the windows
/// that it won. `readers` lists the windows that have each entry.
struct RouteToLargest {
  ES_TASK(RouteToLargest, "resample.hpp");
  static constexpr bool kVectorised = true;
  const int* winners;
  /// The gradient's bits, which are masked without a branch.
  const u32* gradient;
  float* result;
  Filter readers;
  Stretches part;
  i64 out;

  ES_FN float share(i64 at, i64 entry) const {
    return bit_cast<float>(gradient[at] & -u32(winners[at] == int(entry)));
  }

  ES_FN void operator()(i64 index) const {
    part.each(
        index,
        [&](i64 line, i64 entry, i64 column, i64 count, i64 at) {
          for (i64 c = 0; c < count; ++c) result[at + c] = 0;
          for (int reader = readers.offsets[entry]; reader < readers.offsets[entry + 1]; ++reader) {
            const i64 first = (line * out + readers.sources[reader]) * part.inner + column;
            ES_SIMD
            for (i64 c = 0; c < count; ++c) result[at + c] += share(first + c, entry);
          }
        },
        [&](i64 line, i64 entry, i64 last, i64 start) {
          for (int reader = readers.offsets[entry]; entry < last; ++entry) {
            float sum = 0;
            for (; reader < readers.offsets[entry + 1]; ++reader)
              sum += share(line * out + readers.sources[reader], entry);
            result[start + entry] = sum;
          }
        });
  }
};

}  // namespace espalier::kernels

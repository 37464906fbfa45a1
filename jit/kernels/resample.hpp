// Resamples the middle axis of [outer, entries, inner], by a short list of terms for each new
// entry.
#pragma once

#include "kernels/move.hpp"

namespace espalier::kernels {

/// Entry e has the terms from `offsets`[e] up to `offsets`[e + 1].
struct Filter {
  const int *offsets, *sources;
  const float* weights;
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

struct Resample {
  ES_TASK(Resample, "resample.hpp");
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
      for (int term = filter.offsets[entry]; entry < last; ++entry) {
        const int end = filter.offsets[entry + 1];
        T total = term < end ? first(filter.weights[term], row[filter.sources[term]]) : 0;
        for (++term; term < end; ++term)
          total = next(total, filter.weights[term], row[filter.sources[term]]);
        static_cast<T*>(to)[start + entry] = total;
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
      // Written as a maximum and then a test for NaN, this needs no branch.
      fold<float>(index, same, [](float most, float, float x) {
        const float larger = x > most ? x : most;
        return x != x ? x : larger;
      });
    } else {
      with_bits(element_bytes, [&]<class Bits>(Bits) {
        fold<Bits>(index, same, [](Bits kept, float, Bits) { return kept; });
      });
    }
  }
};

/// The gradient of a resampling to the largest. Each element of `x` adds up the gradients of the
/// `windows` in which it is the first largest. `readers` lists the windows that have each entry.
struct RouteToLargest {
  ES_TASK(RouteToLargest, "resample.hpp");
  const float *x, *gradient;
  float* result;
  Filter windows, readers;
  Stretches part;
  i64 out;

  ES_FN float total(i64 line, i64 entry, i64 column) const {
    const float* values = x + line * part.entries * part.inner + column;
    float sum = 0;
    for (int reader = readers.offsets[entry]; reader < readers.offsets[entry + 1]; ++reader) {
      const int window = readers.sources[reader];
      int best = windows.sources[windows.offsets[window]];
      for (int term = windows.offsets[window] + 1; term < windows.offsets[window + 1]; ++term) {
        const int source = windows.sources[term];
        best = exceeds(values[source * part.inner], values[best * part.inner]) ? source : best;
      }
      sum += best == entry ? gradient[(line * out + window) * part.inner + column] : 0;
    }
    return sum;
  }

  ES_FN void operator()(i64 index) const {
    part.each(
        index,
        [&](i64 line, i64 entry, i64 column, i64 count, i64 at) {
          for (i64 c = 0; c < count; ++c) result[at + c] = total(line, entry, column + c);
        },
        [&](i64 line, i64 entry, i64 last, i64 start) {
          for (; entry < last; ++entry) result[start + entry] = total(line, entry, 0);
        });
  }
};

}  // namespace espalier::kernels

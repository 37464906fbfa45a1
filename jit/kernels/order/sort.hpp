// The tasks around a sort of `Entry` records that make `sort`, `topk`, `unique` and their kin.
#pragma once

#include "kernels/coords/entry.hpp"
#include "kernels/order/lines.hpp"

namespace espalier::kernels {

/// Makes an entry for each element, which sorts by its line, its value and its place.
struct LineEntries {
  ES_TASK(LineEntries, "order/sort.hpp");
  Elements values;
  Lines lines;
  u64 flip;
  Entry* entries;

  ES_FN void operator()(i64 element) const {
    const Lines::Place place = lines.place(element);
    entries[place.slot] = {values.key(element) ^ flip, int(place.line), int(element)};
  }
};

/// Gives each element of the result the element of the source that goes there. The result has the
/// first `kept` of each line, or all if that is 0.
struct ListSorted {
  ES_TASK(ListSorted, "order/sort.hpp");
  const Entry* sorted;
  Lines lines;
  i64 kept;
  int* sources;

  ES_FN void operator()(i64 element) const {
    const Lines::Place place =
        Lines{lines.starts, lines.segment_of, kept > 0 ? kept : lines.length, lines.inner}.place(
            element);
    sources[element] = sorted[kept > 0 ? place.line * lines.length + place.rank : place.slot].row;
  }
};

/// The same result for a few of each line, with no sort. Each index keeps the best of one line in
/// order.
struct SelectFirst {
  ES_TASK(SelectFirst, "order/sort.hpp");
  static constexpr int kMostKept = 32;
  Elements values;
  i64 length, inner, kept;
  u64 flip;
  int* sources;

  ES_FN void operator()(i64 line) const {
    u64 keys[kMostKept], worst = 0;
    int elements[kMostKept], count = 0;
    const i64 segment = line / inner, column = line % inner;
    for (i64 i = 0, element = segment * length * inner + column; i < length;
         ++i, element += inner) {
      const u64 key = values.key(element) ^ flip;
      if (count == kept && key >= worst) continue;
      int at = count < kept ? count++ : count - 1;
      for (; at > 0 && keys[at - 1] > key; --at)
        keys[at] = keys[at - 1], elements[at] = elements[at - 1];
      keys[at] = key;
      elements[at] = int(element);
      worst = keys[count - 1];
    }
    for (int i = 0; i < count; ++i) sources[(segment * kept + i) * inner + column] = elements[i];
  }
};

/// The same result for short lines, on the CPU. Each index counts, for each element of one line,
/// the elements that come before it. The keys must fit 32 bits.
struct CountRanks {
  ES_TASK(CountRanks, "order/sort.hpp");
  static constexpr bool kVectorised = true;
  static constexpr int kLongest = 256, kSideBySide = 8;
  Elements values;
  i64 length, inner, kept;
  u64 flip;
  int* sources;

#ifndef __CUDACC__
  ES_FN void operator()(i64 line) const {
    const i64 segment = line / inner, column = line % inner,
              start = segment * length * inner + column;
    int keys[kLongest + kSideBySide], order[kLongest];
    for (i64 i = 0; i < length + kSideBySide; ++i)
      keys[i] = i < length ? int(u32(values.key(start + i * inner) ^ flip) ^ 1u << 31) : 0;
    for (int first = 0; first < length; first += kSideBySide) {
      using Eight = int __attribute__((vector_size(4 * kSideBySide), aligned(4), may_alias));
      const Eight own = *reinterpret_cast<const Eight*>(keys + first),
                  places = Eight{0, 1, 2, 3, 4, 5, 6, 7} + first;
      Eight ranks{};
      for (int other = 0; other < first; ++other) ranks += 1 + (own < keys[other]);
      int other = first;
      for (; other < smaller<i64>(first + kSideBySide, length); ++other)
        ranks -= (keys[other] < own) | ((keys[other] == own) & (other < places));
      for (; other < length; ++other) ranks -= keys[other] < own;
      for (int i = 0; i < kSideBySide && first + i < length; ++i) order[ranks[i]] = first + i;
    }
    for (i64 i = 0; i < kept; ++i)
      sources[(segment * kept + i) * inner + column] = int(start + order[i] * inner);
  }
#endif
};

/// Turns elements' numbers into their places along the lines.
struct ListRanks {
  ES_TASK(ListRanks, "order/sort.hpp");
  const int* sources;
  Lines lines;
  i64* ranks;

  ES_FN void operator()(i64 at) const {
    const i64 position = lines.position(sources[at]);
    ranks[at] = position - lines.start(lines.segment(position));
  }
};

/// Marks each sorted entry that differs from the one before it. No NaN equals another.
struct MarkDistinct {
  ES_TASK(MarkDistinct, "order/sort.hpp");
  const Entry* sorted;
  Elements values;
  u8* firsts;

  ES_FN void operator()(i64 at) const {
    firsts[at] = at == 0 || sorted[at].key != sorted[at - 1].key || values.is_nan(sorted[at].key);
  }
};

/// `before` counts those marks. It lists each distinct value's first element and first entry, and
/// each element's value.
struct ListDistinct {
  ES_TASK(ListDistinct, "order/sort.hpp");
  const Entry* sorted;
  const int* before;
  i64 count;
  int *sources, *offsets;
  i64* inverse;

  ES_FN void operator()(i64 at) const {
    const int value = before[at + 1] - 1;
    inverse[sorted[at].row] = value;
    if (before[at] == value) sources[value] = sorted[at].row, offsets[value] = int(at);
    if (at == count - 1) offsets[value + 1] = int(count);
  }
};

/// Each `per_line` values are looked up in the next `length` bounds. An index searches for `kRun`
/// values side by side, so that their loads overlap.
struct SearchSorted {
  ES_TASK(SearchSorted, "order/sort.hpp");
  static constexpr int kRun = 8;
  Elements bounds, values;
  i64 length, per_line, size;
  bool right;
  i64* places;

  /// The usual dtypes are constants in the search, which then has no `switch`.
  ES_FN void operator()(i64 index) const {
    if (bounds.dtype == Stored::float32) return search(index, {bounds.data, Stored::float32});
    if (bounds.dtype == Stored::int64) return search(index, {bounds.data, Stored::int64});
    search(index, bounds);
  }

  ES_FN void search(i64 index, Elements sorted) const {
    i64 first[kRun], place[kRun];
    u64 key[kRun];
    for (int i = 0; i < kRun; ++i) {
      const i64 at = smaller(index * kRun + i, size - 1);
      place[i] = first[i] = at < per_line ? 0 : at / per_line * length;
      key[i] = values.key(at);
    }
    const auto before = [&](int i, i64 at) ES_INLINE {
      const u64 bound = sorted.key(at);
      return (bound < key[i]) | (right & (bound == key[i]));
    };
    // The halving has no branch on the data, which could not be predicted.
    for (i64 left = length; left > 1; left -= left / 2) {
      ES_UNROLL
      for (int i = 0; i < kRun; ++i)
        place[i] += -i64(before(i, place[i] + left / 2 - 1)) & left / 2;
    }
    for (int i = 0; i < kRun && index * kRun + i < size; ++i)
      places[index * kRun + i] = place[i] + before(i, place[i]) - first[i];
  }
};

/// Each index counts `run` values. On the CPU one index takes them all, and so needs no atomics.
struct CountValues {
  ES_TASK(CountValues, "order/sort.hpp");
  const int* values;
  i64 run;
  int* counts;

  ES_FN void operator()(i64 index) const {
    for (i64 at = index * run; at < (index + 1) * run; ++at) {
#ifdef __CUDACC__
      atomicAdd(counts + values[at], 1);
#else
      ++counts[values[at]];
#endif
    }
  }
};

/// Writes the index along each axis of the elements that `before` counts.
struct ListNonzero {
  ES_TASK(ListNonzero, "order/sort.hpp");
  const int* before;
  int rank, sizes[8];
  i64* indices;

  ES_FN void operator()(i64 at) const {
    if (before[at + 1] == before[at]) return;
    i64* const row = indices + i64(before[at]) * rank;
    u32 rest = u32(at);
    for (int axis = rank - 1; axis > 0; --axis) row[axis] = rest % sizes[axis], rest /= sizes[axis];
    row[0] = rest;
  }
};

/// The source element for each element of `gather`'s index. An index outside [0, `bound`) is
/// recorded in `fault`.
struct ListGathered {
  ES_TASK(ListGathered, "order/sort.hpp");
  const int* narrow;
  const i64* wide;
  /// The index's shape, and the source's strides with 0 for the gathered axis.
  int rank, sizes[8], strides[8], stride, bound;
  /// Each call takes `run` of the `count` elements.
  i64 run, count;
  int *sources, *fault;

  ES_FN void operator()(i64 part) const {
    const i64 end = smaller((part + 1) * run, count);
    const u32 length = sizes[rank - 1], step = strides[rank - 1];
    const u32 lines = rank > 1 ? sizes[rank - 2] : 1, pitch = rank > 1 ? strides[rank - 2] : 0;
    for (i64 at = part * run; at < end;) {
      // Only the start of a plane, which is the last two axes, needs divisions.
      u32 column = u32(at) % length, line = u32(at) / length % lines, start = line * pitch;
      u32 rest = u32(at) / length / lines;
      for (int axis = rank - 3; axis >= 0; --axis)
        start += rest % sizes[axis] * strides[axis], rest /= sizes[axis];
      for (; line < lines && at < end; ++line, start += pitch, column = 0) {
        for (const i64 last = smaller(end, at + length - column); at < last; ++column, ++at) {
          const i64 index = narrow != nullptr ? narrow[at] : wide[at];
          if (u64(index) >= u64(bound)) return lower_to(fault, int(at));
          sources[at] = int(start + column * step + u32(index) * stride);
        }
      }
    }
  }
};

}  // namespace espalier::kernels

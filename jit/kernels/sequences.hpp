// Which queries see which keys, as attention's skeletons are told it.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// Positions from `first` up to `last`.
struct Span {
  int first, last;

  ES_FN int size() const { return last - first; }
};

/// See `RowRanges` in the IR.
struct Side {
  const int *offsets, *members;
  i64 length;

  ES_FN int start(i64 run) const { return offsets != nullptr ? offsets[run] : int(run * length); }
  ES_FN Span span(i64 run) const { return {start(run), start(run + 1)}; }

  template <bool Listed>
  ES_FN i64 row(int position) const {
    return Listed ? members[position] : position;
  }
};

/// Which of the other side's rows meet row i of a sequence: a causal mask leaves a query the keys
/// up to i, and a key the queries from i.
enum class Sight { all, up_to, from };

/// The part of `others` that meets the `count` rows from number `first`, which may be negative.
template <Sight Which>
ES_FN Span in_sight(Span others, int first, int count) {
  const auto place = [&](int i) { return others.first + smaller(i < 0 ? 0 : i, others.size()); };
  return {Which == Sight::from ? place(first) : others.first,
          Which == Sight::up_to ? place(first + count) : others.last};
}

/// A kernel has a result for each row of its `own` side, and streams the `other` past them.
struct Sequences {
  Side own, other;
  const int* partners;
  i64 count;
  /// Includes log2(e), so that the softmax takes powers of two.
  double scale;

  ES_FN Span others_of(i64 sequence) const {
    const i64 run = partners != nullptr ? partners[sequence] : sequence;
    return run >= 0 ? other.span(run) : Span{0, 0};
  }
};

/// `Sequences` as a kernel's arguments.
struct SequenceWords {
  static constexpr int kCount = sizeof(Sequences) / sizeof(i64);
  i64 words[kCount];
};

/// The maximum of no scores. It is finite, so that a score of -∞ gets the weight 0 and not NaN.
constexpr float kNoScore = -0x1.fffffep127f;

/// Between natural logarithms and those of scores, whose base is 2.
constexpr float kBitsPerNat = 1.44269504f, kNatsPerBit = 0.693147181f;

}  // namespace espalier::kernels

// Which queries see which keys, as attention's skeletons are told it.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// Positions from `first` up to `last`.
struct Span {
  int first, last;

  ES_FN int size() const { return last - first; }
};

/// See `Runs` in the IR.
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

struct Sequences {
  Side queries, keys;
  const int* partners;
  i64 count;
  /// Includes log2(e), so that the softmax takes powers of two.
  double scale;

  ES_FN Span keys_of(i64 sequence) const {
    const i64 run = partners != nullptr ? partners[sequence] : sequence;
    return run >= 0 ? keys.span(run) : Span{0, 0};
  }
};

/// `Sequences` as a kernel's arguments.
struct SequenceWords {
  static constexpr int kCount = sizeof(Sequences) / sizeof(i64);
  i64 words[kCount];
};

/// The maximum of no scores. It is finite, so that a score of -∞ gets the weight 0 and not NaN.
constexpr float kNoScore = -0x1.fffffep127f;

}  // namespace espalier::kernels

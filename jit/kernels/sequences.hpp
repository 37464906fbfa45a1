// The arguments that tell attention's kernel templates which queries attend to which keys.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// Positions from `first` up to `last`.
struct Span {
  int first, last;

  ES_FN int size() const { return last - first; }
};

/// The queries or the keys, divided into runs of positions: one run for each sequence or window.
/// Without `offsets`, every run has `length` positions. See `RowRanges` in the IR.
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

/// Which rows of the other side are visible to row i of a sequence. Under a causal mask, a query
/// sees the keys up to i, and a key is seen by the queries from i on.
enum class Sight { all, up_to, from };

/// The part of `others` that is visible to any of the `count` rows from index `first` of the
/// sequence. `first` may be negative.
template <Sight Which>
ES_FN Span in_sight(Span others, int first, int count) {
  const auto place = [&](int i) { return others.first + smaller(i < 0 ? 0 : i, others.size()); };
  return {Which == Sight::from ? place(first) : others.first,
          Which == Sight::up_to ? place(first + count) : others.last};
}

/// A kernel writes a result for each row of its `own` side, and streams the `other` side past them.
/// `partners`, if given, has the run of `other` for each run of `own`, or -1.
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

/// The maximum of no scores. It is finite, so that a score of -∞ gets the weight 0 and not NaN.
constexpr float kNoScore = -0x1.fffffep127f;

/// Convert between natural logarithms and the base-2 logarithms that scores use.
constexpr float kBitsPerNat = 1.44269504f, kNatsPerBit = 0.693147181f;

/// For a float or a vector. Masks are often made of the lowest float, which must stay finite.
template <class T>
ES_FN T bias_in_bits(T nats) {
  const T most = T{} + 2.3e38f, bounded = nats < -most ? -most : nats > most ? most : nats;
  // The second term is 0 beside the first, unless the bias is infinite.
  return kBitsPerNat * bounded + (nats - bounded) * 0x1p-100f;
}

/// Where the element for a score is, in a bias or a dropout mask.
struct ScoreStrides {
  i64 sequence, own, other, head;
};

/// The bias and the dropout factor of one head of one sequence, by the rows of both sides.
template <class Statement, class Args>
struct ScoreTerms {
  const Args& a;
  i64 sequence;
  int head;

  ES_FN i64 element(ScoreStrides by, i64 own, i64 other) const {
    return sequence * by.sequence + head * by.head + own * by.own + other * by.other;
  }
  ES_FN float given_bias(i64 own, i64 other) const {
    return Statement::bias(a, element(Statement::bias_strides(a), own, other));
  }
  ES_FN float bias(i64 own, i64 other) const { return bias_in_bits(given_bias(own, other)); }
  ES_FN float dropout(i64 own, i64 other) const {
    return Statement::dropout(a, element(Statement::dropout_strides(a), own, other));
  }
};

/// Lists the pairs of a query and a key that attend. Each index is a query's position. With no
/// `starts`, it only counts that query's pairs.
struct ListScores {
  ES_TASK(ListScores, "sequences.hpp");
  Sequences sequences;
  bool causal;
  const int* starts;
  int *counts, *queries, *keys;

  ES_FN void operator()(i64 position) const {
    const Side &own = sequences.own, &other = sequences.other;
    const auto starts_by = [&](i64 i) { return own.start(i) <= position; };
    const i64 run = partition_point(1, sequences.count, starts_by) - 1;
    Span seen = sequences.others_of(run);
    if (causal) seen = in_sight<Sight::up_to>(seen, int(position) - own.start(run), 1);
    if (starts == nullptr) return void(counts[position] = seen.size());
    for (int pair = starts[position], at = seen.first; at < seen.last; ++pair, ++at) {
      queries[pair] = own.members != nullptr ? own.members[position] : int(position);
      keys[pair] = other.members != nullptr ? other.members[at] : at;
    }
  }
};

/// Numbers each row with its run, or that run's partner, and with its place in the run.
struct RankRows {
  ES_TASK(RankRows, "sequences.hpp");
  Side side;
  i64 runs;
  const int* partners;
  int* ranks;

  ES_FN void operator()(i64 position) const {
    const i64 run = partition_point(1, runs, [&](i64 i) { return side.start(i) <= position; }) - 1;
    const i64 row = side.members != nullptr ? side.members[position] : position;
    ranks[2 * row] = partners != nullptr ? partners[run] : int(run);
    ranks[2 * row + 1] = int(position) - side.start(run);
  }
};

}  // namespace espalier::kernels

// The IR's node for attention.
#pragma once

#include <array>

#include "core/buffer.hpp"

namespace espalier::detail::ir {

/// Rows in `count` runs. Run g has the positions from `offsets`[g] to `offsets`[g + 1], or without
/// those `length` positions. Position p is the row `members`[p], or else p. The tables are int32.
struct RowRanges {
  i64 count = 0;
  BufferPtr offsets, members;
  i64 length = 0;

  bool operator==(const RowRanges&) const = default;
};

/// softmax(`scale` · q kᵀ) v for each head of each sequence, or its gradients. To the nodes before
/// and after it, each head of each query or key is a row.
struct Attend {
  static constexpr i64 kMaxHeadSize = 256;
  /// In a row [a | b], each part is padded with zeros to a multiple of this.
  static constexpr i64 kPart = 16;
  /// A query's statistics are its largest score, δ, log₂ of the sum of its weights relative to that
  /// score, and a zero. The first and the third stay apart, since a large score would absorb the
  /// logarithm. Both backward passes must also find the very same bits for each score.
  static constexpr i64 kStatistics = 4;

  /// With g for the result's gradient, and δ for its dot product with the result:
  enum class Pass : std::uint8_t {
    forward,  ///< From q, k and v, the result.
    queries,  ///< From [q | g], [k | v] and δ, [q's gradient | the statistics].
    keys,     ///< From [k | v], [q | g] and the statistics, [k's gradient | v's gradient].
  };

  /// A sequence is a run of each side. Either both sides have `members` or neither has.
  RowRanges queries, keys;
  /// For each run of the queries and then each of the keys, its run of the other side, or -1.
  /// Without it, runs go with their namesakes.
  BufferPtr partners;

  /// q and k have heads of `head_dim`, and v of `width`.
  i64 heads = 0, head_dim = 0, width = 0;
  float scale = 1;
  /// Whether a sequence's query i sees only its keys 0 to i.
  bool causal = false;
  Pass pass = Pass::forward;

  /// Such sequences are taken to be short.
  bool windowed() const { return queries.members != nullptr; }

  /// The side that has the rows of the result and of the first operand.
  const RowRanges& own() const { return pass == Pass::keys ? keys : queries; }
  const RowRanges& other() const { return pass == Pass::keys ? queries : keys; }

  /// Where the second part of a row starts.
  i64 split() const { return round_up(head_dim, kPart); }
  i64 packed_width() const { return split() + round_up(width, kPart); }

  std::array<i64, 3> operand_widths() const {
    if (pass == Pass::forward) return {head_dim, head_dim, width};
    return {packed_width(), packed_width(), pass == Pass::keys ? kStatistics : 1};
  }
  i64 result_width() const {
    if (pass == Pass::forward) return width;
    return pass == Pass::keys ? packed_width() : split() + kPart;
  }
};

}  // namespace espalier::detail::ir

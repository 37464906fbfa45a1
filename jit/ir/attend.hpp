// The IR's node for attention.
#pragma once

#include <array>
#include <optional>

#include "core/buffer.hpp"

namespace espalier::detail::ir {

/// `count` ranges of rows. Range g covers positions `offsets`[g] to `offsets`[g + 1], or `length`
/// positions if `offsets` is null. Position p is row `members`[p], or row p if `members` is null.
/// Both tables are int32.
struct RowRanges {
  i64 count = 0;
  BufferPtr offsets, members;
  i64 length = 0;

  bool operator==(const RowRanges&) const = default;
};

/// Where an operand has the element for a score. `query` and `key` multiply rows, or else places
/// `within_items` of equal length.
struct ScoreStrides {
  i64 item = 0, query = 0, key = 0, head = 0;
  bool within_items = false;

  bool operator==(const ScoreStrides&) const = default;
};

/// softmax(`scale` · q kᵀ) v for each head of each sequence, or its gradients. Neighbouring nodes
/// see each head of each query or key as one row.
struct Attend {
  static constexpr i64 kMaxHeadSize = 256;
  /// The backward passes pack two tensors into one row, written [a | b]. Each part is padded with
  /// zeros to a multiple of this.
  static constexpr i64 kPart = 16;
  /// The backward pass keeps four statistics for each query: its largest score, δ (see `Pass`),
  /// log₂ of the softmax denominator relative to that score, and a zero. The first and the third
  /// are not added into one log-sum-exp, because a large score would absorb the logarithm. Both
  /// backward passes must compute bit-identical scores.
  static constexpr i64 kStatistics = 4;

  /// Below, g is the gradient of the result, and δ is the dot product of g with the result.
  enum class Pass : std::uint8_t {
    forward,  ///< From q, k and v, the result.
    queries,  ///< From [q | g], [k | v] and δ, [q's gradient | the statistics].
    keys,     ///< From [k | v], [q | g] and the statistics, [k's gradient | v's gradient].
  };

  /// A sequence pairs a range of queries with a range of keys. Either both have `members` or
  /// neither does.
  RowRanges queries, keys;
  /// The key range of each query range, followed by the query range of each key range; -1 where
  /// there is none. If it is null, query range g attends to key range g.
  BufferPtr partners;

  /// q and k have heads of `head_dim`, and v of `width`.
  i64 heads = 0, head_dim = 0, width = 0;
  i64 key_rows = 0;
  float scale = 1;
  /// Whether a sequence's query i sees only its keys 0 to i.
  bool causal = false;
  /// Whether some sequence has few queries and many keys, which a GPU's forward pass then divides.
  bool splits_keys = false;
  Pass pass = Pass::forward;
  /// The operands `kBias` and `kDropout` are added to the scores, and multiply the softmax's
  /// weights. Kernels compute only the elements that they need. Either is null if it has no strides
  /// here.
  std::optional<ScoreStrides> bias = {}, dropout = {};
  static constexpr int kBias = 3, kDropout = 4;

  bool has_terms() const { return bias || dropout; }

  /// Whether this is windowed attention, whose sequences are assumed to be short.
  bool windowed() const { return queries.members != nullptr; }

  /// `own` is the side (queries or keys) whose rows the result and the first operand have.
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

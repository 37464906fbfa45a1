// The IR's node for attention.
#pragma once

#include "ir/buffer.hpp"

namespace espalier::detail {

/// Rows in runs. Run g has the positions from `offsets`[g] to `offsets`[g + 1], or without those
/// `length` positions. Position p is the row `members`[p], or else p. The tables are int32.
struct Runs {
  BufferPtr offsets, members;
  i64 length = 0;

  u64 identity() const { return mix(address(offsets.get()), address(members.get()), length); }
};

/// softmax(`scale` · q kᵀ) v, for each head of each sequence. The operands are q and k, in rows of
/// [heads, depth], and v, in rows of [heads, width]. To the nodes after it, each head of each query
/// is a row.
struct Attend {
  static constexpr i64 kMaxHeadSize = 256;

  /// Sequence g has run g of the queries, and run `partners`[g] of the keys, or else run g. The
  /// partner -1 is no keys. Either both sides have `members` or neither has.
  Runs queries, keys;
  BufferPtr partners;
  i64 sequences = 0;

  i64 heads = 0, depth = 0, width = 0;
  float scale = 1;
  /// Whether a sequence's query i sees only its keys 0 to i.
  bool causal = false;

  /// Such sequences are taken to be short.
  bool windowed() const { return queries.members != nullptr; }
};

}  // namespace espalier::detail

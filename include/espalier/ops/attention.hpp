// Scaled dot-product attention. No scores are stored, so memory is linear in the number of rows.
// docs/kernels.md describes how it runs.
//
// A query that sees no keys gives zeros. Such a query, and a key that no query sees, get zero
// gradients. The result for one item or window does not depend on the others, even in its last bit.
#pragma once

#include <optional>

#include "espalier/expr/rule.hpp"
#include "espalier/ops/random.hpp"

namespace espalier {

/// The options of `attention` and `window_attention`.
struct AttentionOptions {
  /// If true, query i of an item or a window sees only keys 0 to i, however many keys there are.
  /// This is PyTorch's `is_causal`.
  bool causal = false;
  /// Multiplies the scores. By default it is D^−0.5, where D is the queries' head size.
  std::optional<float> scale = {};
  /// A query sees only the keys at which the boolean `mask` is true. The floating-point `bias` is
  /// added to the scaled scores.
  ///
  /// If `q` and `k` are dense, both broadcast to [B, heads, queries, keys], as in PyTorch.
  /// Otherwise they are [rows of q, rows of k], with an optional last axis of heads or of 1. Either
  /// may be an expression, which the kernel computes only for the pairs that attend, and never
  /// stores.
  detail::Optional mask = {}, bias = {};
  /// The probability with which each attention weight is dropped. It applies whatever the training
  /// mode, so leave it 0 for inference.
  float dropout = 0;
  /// The source of the dropout mask.
  Generator* generator = &default_generator();
};

/// A division of space into windows: a voxel lies in the window ⌊(coordinate + shift) / size⌋.
struct Windows {
  /// The size of a window, in voxels.
  Int3 size;
  /// The offset that is added to the coordinates first.
  Int3 shift = 0;
};

ESPALIER_DETAIL_OP(attention, like(q), gathers,
                   "Computes softmax(scale · q kᵀ) v for each head, within each item. Each "
                   "operand has sparse or variable-length rows of [heads, D], or is dense "
                   "[B, length, heads, D]. `k` and `v` have the same rows, and `v` may have "
                   "another head size. The result has the kind and the rows of `q`, and the head "
                   "size of `v`. Throws unless the operands are floating-point, have the same "
                   "numbers of items and heads, and have head sizes from 1 to 256.",
                   tensor(q), tensor(k), tensor(v), option(const AttentionOptions&, options, {}))

ESPALIER_DETAIL_OP(window_attention, sparse, gathers,
                   "Like `attention`, but a query sees only the keys of its item whose window has "
                   "the same index as its own. `of_queries` and `of_keys` divide the voxels of "
                   "`q` and of `k` into windows, so the two may be on different coordinate sets.",
                   sparse(q), sparse(k), sparse(v), option(const Windows&, of_queries),
                   option(const Windows&, of_keys), option(const AttentionOptions&, options, {}))

/// Uses the same windows for the queries and the keys.
template <Expression Q, Expression K, Expression V>
auto window_attention(Q&& q, K&& k, V&& v, Int3 size, Int3 shift = 0,
                      const AttentionOptions& options = {}) {
  const Windows windows{size, shift};
  return window_attention(std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v), windows,
                          windows, options);
}

}  // namespace espalier

// Scaled dot-product attention. docs/kernels.md has the details.
#pragma once

#include <optional>

#include "espalier/expr/rule.hpp"
#include "espalier/ops/random.hpp"

namespace espalier {

struct AttentionOptions {
  /// Query i of an item or a window sees its keys 0 to i, whatever their number, as in PyTorch.
  bool causal = false;
  /// Multiplies the scores. By default it is D^-0.5, where D is the queries' head size.
  std::optional<float> scale = {};
  /// A query sees only the keys at which the boolean `mask` is true, and `bias` is added to the
  /// scaled scores. If `q` and `k` are dense, these broadcast to [items, heads, queries, keys].
  /// Otherwise they are [rows of q, rows of k], with a last axis of heads or of 1 if they have
  /// three. An expression is computed only at the pairs that attend, and is never stored.
  detail::Optional mask = {}, bias = {};
  /// The probability with which each weight of the softmax is dropped. Leave it 0 for inference.
  float dropout = 0;
  Generator* generator = &default_generator();
};

/// A division of space: a voxel lies in the window floor((coordinate + shift) / size).
struct Windows {
  Int3 size;
  Int3 shift = 0;
};

ESPALIER_DETAIL_OP(attention, like(q), gathers,
                   "softmax(scale · q kᵀ) v for each head, within each item. An operand has "
                   "sparse or variable-length rows of [heads, D], or is dense [items, length, "
                   "heads, D]. The result has the rows of `q` and the head size of `v`. A "
                   "query that has no keys gives zeros.",
                   tensor(q), tensor(k), tensor(v), option(const AttentionOptions&, options, {}))

ESPALIER_DETAIL_OP(window_attention, sparse, gathers,
                   "Attention in which a query sees the keys of its item whose window has the "
                   "same index as its own. The two may be on different sets, each with its own "
                   "windows.",
                   sparse(q), sparse(k), sparse(v), option(const Windows&, of_queries),
                   option(const Windows&, of_keys), option(const AttentionOptions&, options, {}))

/// With the same windows for both.
template <Expression Q, Expression K, Expression V>
auto window_attention(Q&& q, K&& k, V&& v, Int3 size, Int3 shift = 0,
                      const AttentionOptions& options = {}) {
  const Windows windows{size, shift};
  return window_attention(std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v), windows,
                          windows, options);
}

}  // namespace espalier

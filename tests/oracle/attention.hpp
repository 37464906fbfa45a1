// Attention and position embeddings.
#pragma once

#include <array>
#include <optional>

#include "oracle/layers.hpp"

namespace oracle {

/// A label for each row. A query sees the keys that have its label.
using Labels = std::vector<Voxel>;

Labels item_labels(const Sizes& lengths);
Labels window_labels(const Voxels& voxels, Triple size, Triple shift);

/// Operands are [..., heads, D].
Array attention(const Array& q, const Array& k, const Array& v, const Labels& queries,
                const Labels& keys, bool causal = false, std::optional<double> scale = {});
/// With `bias` added to the scores, and the weights multiplied by `factors`. Both broadcast to
/// [queries, keys, heads]. A query whose scores are all −∞ gives zeros.
Array biased_attention(const Array& q, const Array& k, const Array& v, const Labels& queries,
                       const Labels& keys, const Array& bias, const Array& factors = 1);
/// Those of q, k and v, from the result's.
std::array<Array, 3> attention_gradients(const Array& q, const Array& k, const Array& v,
                                         const Array& gradient, const Labels& queries,
                                         const Labels& keys, bool causal = false,
                                         std::optional<double> scale = {});

/// `x` is [rows, heads, D].
Array rope(const Voxels& voxels, const Array& x, double first = 1, double base = 10000);
Array absolute_position_embedding(const Voxels& voxels, std::int64_t channels);

}  // namespace oracle

// Embeddings of a sparse tensor's coordinates, as TRELLIS.2 has them.
#pragma once

#include <array>
#include <cstdint>

#include "espalier/expr/rule.hpp"

namespace espalier {

struct RopeOptions {
  /// Of F frequencies, number j is `rope_freq`[0] / `rope_freq`[1]^(j / F).
  std::array<float, 2> rope_freq = {1.f, 10000.f};
};

namespace detail::rules {

void check_rope(std::string_view op, const RopeOptions& options);

}  // namespace detail::rules

ESPALIER_DETAIL_OP(rope, sparse, rowwise,
                   "The rotary embedding of rows of [heads, D]. With F = D / 6, the channels "
                   "2p and 2p + 1 of each head, for p = axis · F + j, turn by the coordinate "
                   "on that axis times frequency j. Any channels after those stay as they are.",
                   sparse(x), option(const RopeOptions&, options, {}))

ESPALIER_DETAIL_OP(absolute_position_embedding, sparse, rowwise,
                   "float32 rows of `channels` on the voxels of `x`, whose features are not "
                   "read. With F = channels / 6, each axis in turn has F sines and then F "
                   "cosines of its coordinate times 10000^(-j / F). Any channels after those "
                   "are zero.",
                   sparse_rows(x), option(std::int64_t, channels))

}  // namespace espalier

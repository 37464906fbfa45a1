// Position embeddings of a sparse tensor's coordinates, as TRELLIS.2 defines them.
#pragma once

#include <array>
#include <cstdint>

#include "espalier/expr/rule.hpp"

namespace espalier {

/// The options of `rope`.
struct RopeOptions {
  /// Frequency j of F is `rope_freq[0]` / `rope_freq[1]`^(j / F). The second number must be
  /// positive.
  std::array<float, 2> rope_freq = {1.f, 10000.f};
};

namespace detail::rules {

void check_rope(std::string_view op, const RopeOptions& options);

}  // namespace detail::rules

ESPALIER_DETAIL_OP(rope, sparse, rowwise,
                   "Applies a rotary position embedding to floating-point rows of [heads, D], "
                   "where D is even. Each spatial axis gets F = ⌊D / 6⌋ frequencies. For p = axis "
                   "· F + j, channels 2p and 2p + 1 of each head are rotated by the coordinate on "
                   "that axis times frequency j. Any remaining channels are unchanged. The table "
                   "of rotations is cached on the coordinate set, and takes 8 · D bytes for each "
                   "voxel.",
                   sparse(x), option(const RopeOptions&, options, {}))

ESPALIER_DETAIL_OP(absolute_position_embedding, sparse, rowwise,
                   "Returns sinusoidal embeddings of the coordinates of `x`, as float32 "
                   "[N, channels] on the same voxels. With F = ⌊channels / 6⌋, each axis in turn "
                   "has F sines and then F cosines of its coordinate times 10000^(−j / F). Any "
                   "remaining channels are zero. The features of `x` are not computed.",
                   sparse_rows(x), option(std::int64_t, channels))

}  // namespace espalier

// Turning points into voxels, and reading voxels at points.
#pragma once

#include <cstdint>
#include <optional>

#include "espalier/core/omissible.hpp"
#include "espalier/expr/rule.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {

/// How `sample` interpolates between voxels.
enum class Sampling : std::uint8_t {
  renormalize,  ///< Trilinear, with the weights renormalised over the voxels that are present.
  zeros,        ///< Trilinear; absent voxels count as zero.
  nearest,      ///< The voxel that holds the point, or zeros.
};

/// The options of `voxelize`.
struct VoxelizeOptions {
  /// A box that includes its `low` corner, but not its `high` one.
  struct Range {
    Float3 low, high;
  };

  /// The size of a voxel, in the units of the points. It must be positive.
  Float3 voxel_size = 1;
  /// The box to voxelise. Its low corner becomes the origin, and its size, rounded up to whole
  /// voxels, becomes the declared grid. Points outside it are dropped. Without it the origin is 0.
  detail::Omissible<Range, Float3, Float3> range = {};
  /// How the columns of a voxel's points are reduced to its features.
  Reduction op = Reduction::mean;
  /// Integer labels, [P]. Each voxel gets the most common label among its points.
  Tensor labels = {};
  /// If given, only this many of a voxel's points, the first ones, contribute to its features, its
  /// count and its label.
  std::optional<std::int64_t> max_points_per_voxel = {};
  /// Points with this label do not vote. A voxel that has only such points gets this label.
  std::optional<std::int64_t> ignore_label = {};
};

/// The result of `voxelize`.
struct Voxelized {
  /// The sorted voxels. Their features come from all the points' columns, positions included.
  SparseTensor voxels;
  /// int32 [P]: each point's row in `voxels`, or -1 if it was dropped. A point beyond
  /// `max_points_per_voxel` still has its row.
  Tensor point_to_voxel;
  /// int32 [N]: the number of points in each voxel, up to `max_points_per_voxel`.
  Tensor counts;
  /// [N]: each voxel's most common label, or the smallest of those that tie. It is undefined if no
  /// labels were given.
  Tensor labels;
};

ESPALIER_DETAIL_COMPOSITE(voxelize, Voxelized, Voxelized,
                          "Groups points into voxels. `points` is float32 [P, 3 or more] with the "
                          "positions first: dense for one cloud, or variable-length for a batch. "
                          "It runs at once, and drops points whose position is not finite. Throws "
                          "if a point lies beyond the limit of the coordinates and no range drops "
                          "it.",
                          option(const detail::Evaluated&, points),
                          option(const VoxelizeOptions&, options, {}));

ESPALIER_DETAIL_OP(sample, like(points), rowwise,
                   "Interpolates the floating-point features of `x` at `points`, which are "
                   "float32 and measured in voxels: dense [P, 4] as (item, x, y, z), or "
                   "variable-length [P, 3] with as many items as `x`. Voxel i is centred on i + "
                   "0.5. The result has one row for each point. A point with no voxel of its item "
                   "near it gets zeros.",
                   sparse(x), evaluated(points), option(Sampling, mode, Sampling::renormalize))

}  // namespace espalier

// Between points and voxels.
#pragma once

#include <cstdint>
#include <optional>

#include "espalier/core/omissible.hpp"
#include "espalier/expr/rule.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {

enum class Sampling : std::uint8_t {
  renormalize,  ///< Trilinear, over the voxels that are present.
  zeros,        ///< Trilinear; absent voxels count as zero.
  nearest,      ///< The voxel that holds the point, or zeros.
};

struct VoxelizeOptions {
  /// Holds its low corner, but not its high one.
  struct Range {
    Float3 low, high;
  };

  Float3 voxel_size = 1;
  /// Gives the origin and the grid; points outside it are dropped. Without it the origin is 0.
  detail::Omissible<Range, Float3, Float3> range = {};
  /// How a voxel's points give its features.
  Reduction op = Reduction::mean;
  /// An integer for each point, to be voted on.
  Tensor labels = {};
  /// Only so many of a voxel's points, the first, go into its features, its count and its label.
  std::optional<std::int64_t> max_points_per_voxel = {};
  /// Points with this label do not vote. A voxel that has only such points gets this label.
  std::optional<std::int64_t> ignore_label = {};
};

struct Voxelized {
  /// Sorted. The features come from all of the points' columns.
  SparseTensor voxels;
  /// int32 [points]: each point's row in `voxels`, or -1 if it was dropped. A point beyond
  /// `max_points_per_voxel` still has its row.
  Tensor point_to_voxel;
  /// int32 [rows]: each voxel's number of points, up to `max_points_per_voxel`.
  Tensor counts;
  /// [rows]: each voxel's commonest label, the smallest if they tie. Undefined if none were given.
  Tensor labels;
};

ESPALIER_DETAIL_COMPOSITE(
    voxelize, Voxelized, Voxelized,
    "`points` is float32 [P, 3 or more], positions first: dense for one cloud, variable-length for "
    "a batch. Points whose position is not finite are dropped.",
    option(const detail::Evaluated&, points), option(const VoxelizeOptions&, options, {}));

ESPALIER_DETAIL_OP(sample, like(points), rowwise,
                   "The features at float32 `points`: dense [P, 4] as (item, x, y, z), or "
                   "variable-length [P, 3]. Voxel i is centred on i + 0.5. A point with no voxel "
                   "near it, in its item, gets zeros.",
                   sparse(x), evaluated(points), option(Sampling, mode, Sampling::renormalize))

}  // namespace espalier

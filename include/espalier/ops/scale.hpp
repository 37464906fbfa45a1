// Changing the resolution by a whole factor.
//
// A voxel's parent is at ⌊coordinate / factor⌋. With the factor (fx, fy, fz), the child at the
// offset (dx, dy, dz) in its parent has the number dx + fx · (dy + fy · dz). Coarse voxels are
// sorted.
//
// Without a mask, upsampling restores the finer voxels that the input was made from. If a `conv` or
// a pooling made it, a fine voxel whose parent was not created gets zeros. A boolean mask
// [N, children] creates the children that it selects instead, ordered by parent and then by child
// number. To move a skip connection onto those, call `reindex(skip, y.coordinate_set())`.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(downsample, sparse, gathers,
                   "Reduces the children of each coarse voxel by `op`. Absent children are not "
                   "counted. The result remembers the finer voxels, so that `upsample` can "
                   "restore them.",
                   sparse(x), option(Int3, factor, 2), option(Reduction, op, Reduction::mean))

ESPALIER_DETAIL_OP(upsample, sparse, rowwise,
                   "Copies each voxel's features to the finer voxels that it was made from. One "
                   "call may undo several steps of downsampling. Throws if the voxels did not "
                   "come from a finer set by that `factor`.",
                   sparse(x), option(Int3, factor, 2))

ESPALIER_DETAIL_OVERLOAD(upsample, sparse,
                         "Copies each voxel's features to the children that `mask` selects. "
                         "Throws unless the mask is boolean [N, children].",
                         sparse(x), option(Int3, factor), evaluated(mask))

ESPALIER_DETAIL_OP(spatial2channel, sparse, rowwise,
                   "Downsamples without losing values: child k fills channels k · C to (k + 1) · "
                   "C − 1 of its parent, and absent children leave zeros. Features [N, C] become "
                   "[parents, children · C].",
                   sparse(x), option(Int3, factor, 2))

ESPALIER_DETAIL_OP(channel2spatial, sparse, rowwise,
                   "Reverses `spatial2channel`: it splits each voxel's channels among the finer "
                   "voxels that it was made from. Throws if there are none at that `factor`, or "
                   "if the number of children does not divide the channels.",
                   sparse(x), option(Int3, factor, 2))

ESPALIER_DETAIL_OVERLOAD(channel2spatial, sparse,
                         "Splits each voxel's channels among its children, and keeps those that "
                         "the boolean `mask`, [N, children], selects.",
                         sparse(x), option(Int3, factor), evaluated(mask))

ESPALIER_DETAIL_OP(subdivision, sparse, rowwise,
                   "Returns a boolean mask [N, children] on the voxels of `x`, which is true for "
                   "each child that existed before downsampling. It is the target for a network "
                   "that predicts a subdivision. Throws if the voxels did not come from a finer "
                   "set.",
                   sparse_rows(x))

}  // namespace espalier

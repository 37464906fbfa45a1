// Between spatial scales.
//
// A voxel's parent is at floor(coordinate / factor), and it is child dx + fx · (dy + fy · dz).
// Coarse voxels are sorted. Without a mask, going up returns to the rows that the voxels came from.
// A mask, boolean [rows, children], chooses new ones: in their parents' order, then by their
// number.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(downsample, sparse, gathers,
                   "Reduces each coarse voxel's children that are present.", sparse(x),
                   option(Int3, factor, 2), option(Reduction, op, Reduction::mean))

ESPALIER_DETAIL_OP(upsample, sparse, rowwise,
                   "Copies each voxel to the children that it came from.", sparse(x),
                   option(Int3, factor, 2))

ESPALIER_DETAIL_OVERLOAD(upsample, sparse,
                         "Copies each voxel to the children that `mask`, boolean [rows, children], "
                         "chooses.",
                         sparse(x), option(Int3, factor), evaluated(mask))

ESPALIER_DETAIL_OP(spatial2channel, sparse, rowwise,
                   "Child k fills the channels from k · C of its parent. Absent children leave "
                   "zeros.",
                   sparse(x), option(Int3, factor, 2))

ESPALIER_DETAIL_OP(channel2spatial, sparse, rowwise,
                   "The inverse of `spatial2channel`, back to the children that the voxels "
                   "came from.",
                   sparse(x), option(Int3, factor, 2))

ESPALIER_DETAIL_OVERLOAD(channel2spatial, sparse,
                         "Deals each voxel's channels to the children that `mask` chooses.",
                         sparse(x), option(Int3, factor), evaluated(mask))

ESPALIER_DETAIL_OP(subdivision, sparse, rowwise,
                   "The mask of the children that the voxels of `x` came from. Its features "
                   "are not read.",
                   sparse_rows(x))

}  // namespace espalier

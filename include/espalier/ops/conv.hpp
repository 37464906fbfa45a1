// Sparse convolution that keeps the voxels.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(subm_conv, sparse, gathers,
                   "Computes a submanifold convolution: the result has the voxels of `x`, with Co "
                   "channels. `x` has features [N, Ci], `weight` is [Co, Kx, Ky, Kz, Ci / groups] "
                   "and `bias` is [Co]. The number of groups follows from the weight's shape. "
                   "Kernel position t reads the voxel at the offset (t − ⌊K / 2⌋) · dilation, so "
                   "the kernel is not flipped, and absent voxels count as zero. Throws unless the "
                   "operands are floating-point and their channels match.",
                   sparse(x), dense(weight), optional(bias, {}), option(Int3, dilation, 1))

}  // namespace espalier

// Sparse convolution.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(subm_conv, sparse, gathers,
                   "Submanifold convolution: the result has the voxels of `x`. `weight` is "
                   "[Co, Kx, Ky, Kz, Ci / groups], from which the number of groups follows. It "
                   "is not flipped: tap t reads the voxel at an offset of (t − K / 2) · "
                   "dilation.",
                   sparse(x), dense(weight), optional(bias, {}), option(Int3, dilation, 1))

}  // namespace espalier

// Convolution and pooling that change the voxels.
//
// Output o reads the voxel o · stride − padding + t · dilation at tap t, and exists if it reads
// any. With a grid, it must also lie in the dense op's result. New voxels are sorted. Weights are
// [Co, Kx, Ky, Kz, Ci / groups], and are never flipped.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(conv, sparse, gathers,
                   "Output o reads the voxel o · stride − padding + t · dilation at tap t, and "
                   "exists if it reads any.",
                   sparse(x), dense(weight), optional(bias, {}), option(Int3, stride, 1),
                   option(Int3, padding, 0), option(Int3, dilation, 1))

ESPALIER_DETAIL_OP(inverse_conv, sparse, gathers,
                   "Goes back to the rows that the voxels of `x` were convolved or pooled "
                   "from, over the same pairs of rows and the same taps.",
                   sparse(x), dense(weight), optional(bias, {}))

ESPALIER_DETAIL_OP(conv_transpose, sparse, gathers,
                   "Generative: voxel i writes i · stride − padding + t · dilation. "
                   "`output_padding` adds to the high side of a declared grid, as in PyTorch; "
                   "without a grid nothing is clipped in any case.",
                   sparse(x), dense(weight), optional(bias, {}), option(Int3, stride, 1),
                   option(Int3, padding, 0), option(Int3, dilation, 1),
                   option(Int3, output_padding, 0))

ESPALIER_DETAIL_OP(max_pool, sparse, gathers,
                   "The largest of the voxels that are present in each window.", sparse(x),
                   option(Int3, kernel), option(Int3, stride), option(Int3, padding, 0),
                   option(Int3, dilation, 1))

ESPALIER_DETAIL_OP(avg_pool, sparse, gathers,
                   "The mean of the voxels that are present in each window.", sparse(x),
                   option(Int3, kernel), option(Int3, stride), option(Int3, padding, 0),
                   option(Int3, dilation, 1))

/// With the kernel as the stride.
template <Expression X>
auto max_pool(X&& x, Int3 kernel) {
  return max_pool(std::forward<X>(x), kernel, kernel);
}

template <Expression X>
auto avg_pool(X&& x, Int3 kernel) {
  return avg_pool(std::forward<X>(x), kernel, kernel);
}

}  // namespace espalier

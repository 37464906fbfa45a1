// Sparse convolution and pooling that change the voxels.
//
// At kernel position t, the output voxel o reads the input voxel o · stride − padding + t ·
// dilation. An output voxel exists if it reads at least one input voxel. If the input has a
// declared grid, the outputs are clipped to the grid that the dense op would give; without one they
// are never clipped. New voxels are sorted by their coordinates.
//
// Weights, biases and their errors are those of `subm_conv`. For 2D data, give every voxel z = 0,
// and give that axis a kernel size and a stride of 1 and no padding.
#pragma once

#include "espalier/expr/rule.hpp"

namespace espalier {

ESPALIER_DETAIL_OP(conv, sparse, gathers,
                   "Computes a regular sparse convolution, like spconv's `SparseConv3d`. The "
                   "output voxel o reads the input voxel o · stride − padding + t · dilation at "
                   "kernel position t, and exists if it reads any. `weight` is "
                   "[Co, Kx, Ky, Kz, Ci / groups] and `bias` is [Co].",
                   sparse(x), dense(weight), optional(bias, {}), option(Int3, stride, 1),
                   option(Int3, padding, 0), option(Int3, dilation, 1))

ESPALIER_DETAIL_OP(inverse_conv, sparse, gathers,
                   "Convolves back onto the voxels that `x` was convolved or pooled from, using "
                   "the same pairs of voxels and kernel positions in reverse. `weight` is "
                   "[Co, Kx, Ky, Kz, Ci / groups]. Throws if no `conv` or pooling made the voxels "
                   "of `x`, or if that op had another kernel size.",
                   sparse(x), dense(weight), optional(bias, {}))

ESPALIER_DETAIL_OP(conv_transpose, sparse, gathers,
                   "Computes a generative transposed convolution: the input voxel i creates and "
                   "writes the output voxel i · stride − padding + t · dilation for each kernel "
                   "position t. `weight` is [Co, Kx, Ky, Kz, Ci / groups]. As in PyTorch, "
                   "`output_padding` extends the high side of a declared grid. Without a grid it "
                   "has no effect, since nothing is clipped.",
                   sparse(x), dense(weight), optional(bias, {}), option(Int3, stride, 1),
                   option(Int3, padding, 0), option(Int3, dilation, 1),
                   option(Int3, output_padding, 0))

ESPALIER_DETAIL_OP(max_pool, sparse, gathers,
                   "Returns each channel's maximum over the voxels that are present in each "
                   "window. The output voxels are those of a `conv` with the same arguments.",
                   sparse(x), option(Int3, kernel), option(Int3, stride), option(Int3, padding, 0),
                   option(Int3, dilation, 1))

ESPALIER_DETAIL_OP(avg_pool, sparse, gathers,
                   "Returns each channel's mean over the voxels that are present in each window; "
                   "absent ones are not counted. The output voxels are those of a `conv` with the "
                   "same arguments.",
                   sparse(x), option(Int3, kernel), option(Int3, stride), option(Int3, padding, 0),
                   option(Int3, dilation, 1))

/// Uses `kernel` as the stride too.
template <Expression X>
auto max_pool(X&& x, Int3 kernel) {
  return max_pool(std::forward<X>(x), kernel, kernel);
}

/// Uses `kernel` as the stride too.
template <Expression X>
auto avg_pool(X&& x, Int3 kernel) {
  return avg_pool(std::forward<X>(x), kernel, kernel);
}

}  // namespace espalier

// The index maps of convolutions and poolings, as tensors. They are the very tables that the
// library's kernels read, so asking for one builds it at most once and copies nothing.
#pragma once

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// The input rows that each output row of a convolution reads. Column `p` of `sources` describes
/// the output row `rows[p]`. The order suits the device's kernels: on the CPU it is by coordinate,
/// and on a GPU by which taps (kernel offsets) are present.
struct NeighborMap {
  /// int32 [taps, outputs]: the input row that each tap reads, or -1 if there is none. Taps are
  /// numbered with z varying fastest, as in a weight.
  Tensor sources;
  /// int32 [outputs]: the output row that each column of `sources` describes.
  Tensor rows;
};

/// The map of a convolution whose output voxels differ from its input voxels.
struct StridedMap : NeighborMap {
  /// The output voxels.
  CoordinateSet output;
};

/// Output row r pools the input rows `members[e]`, for e from `offsets[r]` to `offsets[r + 1]`.
struct PoolingMap {
  /// int32 [outputs + 1].
  Tensor offsets;
  /// int32 [offsets[outputs]]. The members of each output row are in ascending order.
  Tensor members;
  /// int32 [inputs]: the output row at floor(coordinate / stride), or -1. `upsample` reads it.
  Tensor parents;
  /// The output voxels.
  CoordinateSet output;
};

}  // namespace espalier

// A convolution's map, as tensors.
#pragma once

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// Position `p` describes the output row `rows[p]`. Positions are in the order that the device's
/// kernels like best: by coordinate on the CPU, by which taps are present on a GPU.
struct NeighborMap {
  /// int32 [taps, N]: the row that a tap reads, or -1. Taps count z fastest, as a weight's do.
  Tensor sources;
  /// int32 [N].
  Tensor rows;
};

}  // namespace espalier

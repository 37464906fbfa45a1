// The argument of a GEMM on a GPU that may use split-K.
#pragma once

#include "kernels/base.hpp"

namespace espalier::kernels {

/// `k_splits` blocks each take part of a tile's K loop. They write their accumulators to
/// `partials`, and count themselves in the tile's entry of `arrivals`.
struct SplitK {
  void* partials;
  u32* arrivals;
  i64 k_splits;
};

}  // namespace espalier::kernels

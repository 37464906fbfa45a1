// What a GEMM launch needs besides its operands: packed weights and split-K workspace.
#pragma once

#include "backend/backend.hpp"
#include "ir/node.hpp"

namespace espalier::detail::runtime {

using namespace ir;

/// Returns `weight` in the kernel's layout. It is packed on first use, and cached on `weight`.
const Buffer& packed_weight(const Buffer& weight, DType dtype, const GatherGemm& gemm,
                            const codegen::Packing& packing);

/// Split-K for one launch: the number of blocks that work on each output tile, their partial
/// accumulators, and the counters of how many blocks have finished each tile.
struct KSplits {
  i64 count = 1;
  BufferPtr partials, arrivals;
};

/// If `tiles` blocks would leave the GPU partly idle, splits K by as much as fills it, up to
/// `limit`.
KSplits split_tiles(Device device, const codegen::SplitLimit& limit, i64 tiles);

}  // namespace espalier::detail::runtime

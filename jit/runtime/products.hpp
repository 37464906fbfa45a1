// What a product's launch needs besides its operands.
#pragma once

#include "backend/backend.hpp"
#include "ir/node.hpp"

namespace espalier::detail::runtime {

using namespace ir;

/// Packed on first use, and kept with `weight`.
const Buffer& packed_weight(const Buffer& weight, DType dtype, const GatherGemm& gemm,
                            const codegen::Packing& packing);

/// Split-K for one launch: how many blocks share each tile, and the memory in which they meet.
struct KSplits {
  i64 count = 1;
  BufferPtr partials, arrivals;
};

/// Shares tiles as far as that fills a GPU that `tiles` blocks would leave idle.
KSplits split_tiles(Device device, const codegen::SplitLimit& limit, i64 tiles);

}  // namespace espalier::detail::runtime

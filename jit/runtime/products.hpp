// What a product's launch needs besides its operands.
#pragma once

#include "backend/backend.hpp"
#include "ir/node.hpp"

namespace espalier::detail {

/// Packed on first use, and kept with `weight`.
const Buffer& packed_weight(const Buffer& weight, DType dtype, const Contract& product,
                            const Packing& packing);

/// Split-K for one launch: how many blocks share each tile, and the memory in which they meet.
struct Shares {
  i64 count = 1;
  BufferPtr partials, arrivals;
};

/// Shares tiles as far as that fills a GPU that `tiles` blocks would leave idle.
Shares share_tiles(Device device, const SplitLimit& limit, i64 tiles);

}  // namespace espalier::detail

// Dividing a sum among the blocks of a GPU: split-K for a GEMM, and the like for attention's keys.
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

/// Attention divides a sequence's keys among blocks if one block has all its queries, which would
/// otherwise leave the GPU idle. That depends on the sequence's own lengths alone, so its bits do
/// not depend on the rest of the batch.
constexpr int kKeysPerSplit = 1024, kMostKeySplits = 16, kMostSplitQueries = 128;

constexpr int key_splits(i64 queries, i64 keys) {
  const i64 splits = queries <= kMostSplitQueries ? keys / kKeysPerSplit : 1;
  return int(splits < 1 ? 1 : splits < kMostKeySplits ? splits : kMostKeySplits);
}

}  // namespace espalier::kernels

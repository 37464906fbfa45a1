// What a GEMM launch needs besides its operands: packed weights and split-K workspace.
#pragma once

#include "backend/backend.hpp"
#include "codegen/arguments.hpp"
#include "codegen/packing.hpp"

namespace espalier::detail::runtime {

using namespace ir;

/// Returns `weight` in the kernel's layout. It is packed on first use, and cached on `weight`.
const Buffer& packed_weight(const Buffer& weight, DType dtype, const GatherGemm& gemm,
                            const codegen::Packing& packing);

/// If `tiles` blocks would leave the GPU partly idle, splits K by as much as fills it, up to
/// `limit`.
codegen::KSplits split_tiles(Device device, const templates::SplitLimit& limit, i64 tiles);

}  // namespace espalier::detail::runtime

// What a GEMM launch needs besides its operands: packed weights and split-K workspace.
#pragma once

#include "backend/backend.hpp"
#include "codegen/arguments.hpp"
#include "codegen/packing.hpp"

namespace espalier::detail::runtime {

using namespace ir;

/// A weight's shape, and how it is packed. It holds no relation, and so keeps no index map alive.
struct PackedLayout {
  PackedLayout(const GatherGemm& its_gemm, const codegen::Packing& its_packing)
      : gemm(its_gemm), taps(its_gemm.taps()), packing(its_packing) {
    gemm.rows = nullptr;
  }

  DerivedName name() const;

  GatherGemm gemm;
  i64 taps;
  codegen::Packing packing;
};

BufferPtr pack(const Buffer& weight, DType dtype, const PackedLayout& layout);
/// The reverse, for a floating-point weight.
BufferPtr unpack(const Buffer& packed, DType dtype, const PackedLayout& layout);

/// Returns `weight` in the kernel's layout. It is packed on first use, and cached on `weight`.
const Buffer& packed_weight(const Buffer& weight, DType dtype, const GatherGemm& gemm,
                            const codegen::Packing& packing);

/// If `tiles` blocks would leave the GPU partly idle, splits K by as much as fills it, up to
/// `limit`.
codegen::KSplits split_tiles(Device device, const templates::SplitLimit& limit, i64 tiles);

}  // namespace espalier::detail::runtime

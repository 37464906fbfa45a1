// Packing of 8-bit weights and of 2:4 sparse weights.
#pragma once

#include "backend/backend.hpp"
#include "codegen/packing.hpp"
#include "ir/node.hpp"

namespace espalier::detail::runtime {

using namespace ir;

BufferPtr pack_integers(const Buffer& weight, DType dtype, const GatherGemm& gemm,
                        const codegen::Packing& packing);

BufferPtr pack_semi_structured(const Buffer& weight, const GatherGemm& gemm,
                               const codegen::Packing& packing);

}  // namespace espalier::detail::runtime

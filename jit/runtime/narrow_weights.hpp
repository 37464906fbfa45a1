// Packing of 8-bit weights and of 2:4 sparse weights.
#pragma once

#include "runtime/products.hpp"

namespace espalier::detail::runtime {

BufferPtr pack_integers(const Buffer& weight, DType dtype, const PackedLayout& layout);
/// Packs or unpacks. A packing of a half type is for sparse tensor cores.
BufferPtr repack_semi_structured(const Buffer& given, DType dtype, const PackedLayout& layout,
                                 bool unpacks);

}  // namespace espalier::detail::runtime

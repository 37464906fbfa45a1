// The rules that choose attention's tiles.
#pragma once

#include "codegen/tiling.hpp"

namespace espalier::detail::codegen {

Tiling tile_cpu_attention(const Target& target, const Attend& node);

/// `operands` is the type that q, k and v are multiplied in. k and v are `copied` if neither has a
/// prologue.
Tiling tile_cuda_attention(const Target& target, const Attend& node, DType operands, bool copied);
Tiling tile_cuda_attention_gradients(const Target& target, const Attend& node, DType operands);

}  // namespace espalier::detail::codegen

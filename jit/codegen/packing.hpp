// How a kernel wants a GEMM's weight laid out in memory.
#pragma once

#include "core/numbers.hpp"
#include "espalier/core/dtype.hpp"

namespace espalier::detail::codegen {

/// A grouped weight is joined into `bands`, each a block-diagonal matrix. Each band is cut into
/// tiles of `block_n` outputs, and its inputs are padded with zeros to `padded_k`. The packed
/// weight is [taps, bands, tiles, padded_k / interleave, block_n, interleave].
struct Packing {
  i64 block_n = 0, padded_k = 0, bands = 1;
  DType dtype = float32;
  /// For int8, the number of inputs of one output that are adjacent. If it is 2, each of them is
  /// widened to 16 bits.
  i64 together = 0;
  /// Whether only the kept half of a 2:4 weight is packed, as `kernels::PackSemiStructured` says.
  bool compressed = false;
  bool tf32 = false;
  /// Whether two inputs of bfloat16 share a word, as a CPU multiplies them.
  bool paired = false;

  /// `ldmatrix` takes 16 bytes of one output's inputs together.
  i64 interleave() const { return paired ? 2 : tf32 ? 4 : dtype == float32 ? 1 : 8; }
  bool operator==(const Packing&) const = default;
};

}  // namespace espalier::detail::codegen

// The shapes of the CPU's dense products: a linear layer's own kernel, and a follower's part of
// one.
#pragma once

#include "codegen/tiling.hpp"

namespace espalier::detail::codegen {

/// Every register block's height divides this.
inline constexpr i64 kDenseRows = 24;

/// The vectors across a register block, for rows of `width`.
i64 block_n_vectors(const Target& target, i64 width);

struct DenseShape {
  /// An instance of `Dense`.
  std::string type;
  Packing packing;
  /// The floats in a row of the source and in a row of sums, with their padding.
  i64 source_floats, acc_floats;
};

DenseShape shape_dense(const Target& target, const GatherGemm& gemm);

/// At least `floats`, and such that adjacent rows start in different sets of the cache.
i64 spread_pitch(i64 floats);

/// If `whole_rows`, blocks may not share a row's columns.
Tiling tile_cpu_linear(const Target& target, const GatherGemm& gemm, bool whole_rows);

}  // namespace espalier::detail::codegen

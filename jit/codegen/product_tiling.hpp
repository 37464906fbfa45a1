// The rules that choose a product's skeleton and the shape of its tiles.
#pragma once

#include <vector>

#include "codegen/tiling.hpp"

namespace espalier::detail::codegen {

struct ProductForm {
  const GatherGemm& gemm;
  /// The type that the operands are multiplied in. See `operand_type`.
  DType operands;
  /// What the prologue and the epilogue take at a time.
  int in_lanes, out_lanes;
  /// Whether the epilogue reads across a row's sums.
  bool whole_rows;
};

/// `dtype` if the target has tensor cores for it, or else float32.
DType tensor_core_type(const Target& target, DType dtype);

/// The half type of both operands, if the target has tensor cores for it, or else float32. Integers
/// are multiplied as the source has them, by an int8 weight.
DType operand_type(const Target& target, const GatherGemm& gemm, DType source, DType weight);

/// The rule's choice, and then the others that are worth timing.
std::vector<Tiling> tile_product(const Target& target, const ProductForm& form);

}  // namespace espalier::detail::codegen

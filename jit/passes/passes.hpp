// Graph rewrites. Each pass matches a pattern of nodes, and returns a cheaper value in its place or
// null.
//
// An op runs its passes as it builds its nodes. A separate stage would have to walk and copy the
// graph at every evaluation, where a warm statement now goes straight from its key to its launches.
#pragma once

#include <functional>
#include <string_view>

#include "ir/node.hpp"

namespace espalier::detail::passes {

constexpr ScalarOp as_mark(ScalarOp op) {
  op.is_mark = true;
  return op;
}

/// A quantised value is this Map of its integers, its scale and its zero point. So any op can read
/// it, and `int8_gemm` can find the integers.
extern const ScalarOp dequantize;
/// An identity that marks a stored matrix as verified 2:4. It has the id of `copy`, so only its
/// address tells it apart.
extern const ScalarOp semi_structured_mark;

/// A GatherGemm that is about to be built.
struct Gemm {
  std::string_view label;
  Value source, weight;
  i64 rows;
  DType dtype;
  ir::GatherGemm how;

  Value node() const { return ir::gather_gemm(source, weight, rows, dtype, how, label); }
};

/// Multiplies two quantised operands in int32, and scales the result to float32.
Value int8_gemm(const Gemm& gemm);

/// Tells the kernel that a marked weight is 2:4, so that it can use sparse tensor cores.
Value semi_structured_gemm(const Gemm& gemm);

/// Builds a GEMM by the first of the two passes above that applies. Null if neither does.
inline Value rewrite_gemm(const Gemm& gemm) {
  for (const auto pass : {int8_gemm, semi_structured_gemm}) {
    if (Value rewritten = pass(gemm)) return rewritten;
  }
  return nullptr;
}

/// The index maps of a convolution that computes only some children of each parent voxel.
struct ChildMaps {
  /// Each child reads the same source rows as its parent, in the segment for its child number.
  ir::RelationPtr taps;
  /// Maps each child to its number among its parent's possible children.
  ir::RelationPtr numbers;
};

/// Fuses `channel2spatial` into a convolution. `x` must be a convolution, with or without a bias,
/// whose rows each hold `children` blocks of `width` channels. This computes only the `rows` blocks
/// that exist. `maps_of` is given the convolution's index map and its number of rows.
Value conv_over_children(const Value& x, i64 rows, i64 children, i64 width,
                         const std::function<ChildMaps(const ir::Relation&, i64)>& maps_of);

}  // namespace espalier::detail::passes

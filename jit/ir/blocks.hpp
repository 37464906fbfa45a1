// How the IR expresses the product of a block-sparse matrix and a dense one.
#pragma once

#include "ir/relation.hpp"

namespace espalier::detail::ir {

/// A [`rows`, `block_k`] block multiplies `block_k` dense rows of `width`. The scalar products are
/// laid out as [block_k, rows, width], so that the matrix product is a sum of rows: two Gathers,
/// with the column maps below, are multiplied and then summed by a Reduce whose relation has a span
/// of `block_k`. The code generator recognises this pattern and keeps a tile of accumulators in
/// registers.
struct BlockTerms {
  i64 rows, block_k, width;

  i64 size() const { return block_k * rows * width; }
  AffineMap of_block() const {
    return AffineMap{{{block_k, 1}, {rows, block_k}, {width, 0}}}.simplified();
  }
  AffineMap of_dense() const {
    return AffineMap{{{block_k, width}, {rows, 0}, {width, 1}}}.simplified();
  }
};

}  // namespace espalier::detail::ir

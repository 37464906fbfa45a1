// The terms of a blocked matrix's product with a dense one.
#pragma once

#include "ir/relation.hpp"

namespace espalier::detail::ir {

/// A block of `rows` by `block_k` meets `block_k` dense rows of `width`. Its terms are laid out as
/// [depth, rows, width], so that the product is a sum of rows: a Reduce, over a relation whose span
/// is `block_k`, of the product of two Gathers with these columns. An emitter that finds that shape
/// can keep a tile of the sums in registers.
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

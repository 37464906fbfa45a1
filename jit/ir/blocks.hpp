// The terms of a blocked matrix's product with a dense one.
#pragma once

#include "ir/relation.hpp"

namespace espalier::detail {

/// A block of `rows` by `depth` meets `depth` dense rows of `width`. Its terms are laid out as
/// [depth, rows, width], so that the product is a sum of rows: a Reduce, over a relation whose span
/// is `depth`, of the product of two Gathers with these columns. An emitter that finds that shape
/// can keep a tile of the sums in registers.
struct BlockTerms {
  i64 rows, depth, width;

  i64 size() const { return depth * rows * width; }
  Strided of_block() const { return Strided{{{depth, 1}, {rows, depth}, {width, 0}}}.simplified(); }
  Strided of_dense() const { return Strided{{{depth, width}, {rows, 0}, {width, 1}}}.simplified(); }
};

}  // namespace espalier::detail

// The CPU's product of two sparse matrices, by Gustavson's algorithm.
#pragma once

#include "matrix/pattern.hpp"

namespace espalier::detail {

/// A pattern without blocks, and its float32 values.
struct Factor {
  const MatrixPattern& pattern;
  const float* values;
};

struct RowProducts {
  /// It is CSR.
  PatternPtr pattern;
  BufferPtr values;
};

/// Adds up each row of the product in a dense array, so no term is stored or sorted. The factors'
/// entries meet `terms` times.
RowProducts multiply_by_rows(Factor left, Factor right, i64 terms);

}  // namespace espalier::detail

// Sparse matrices as dense ones, with a mask of the entries that are stored.
#pragma once

#include <vector>

#include "oracle/array.hpp"

namespace oracle {

/// Both are [rows, columns]. `values` is zero where `stored` is.
struct Matrix {
  Array values, stored;

  Matrix transposed() const;
  /// The same entries, with these elements of a dense matrix.
  Matrix with(const Array& dense) const;
  /// Every element of each block that has an entry is stored.
  Matrix in_blocks(std::int64_t height, std::int64_t width) const;
};

/// `indices` is [axes, entries] and `values` [entries, …]. Repeats add up.
Array from_coordinates(const Array& indices, const Array& values, const Sizes& shape);

/// As PyTorch stores it. `values` is [blocks, height, width].
struct Compressed {
  Array offsets, indices, values;
};

Compressed compress(const Matrix& m, bool by_columns, std::int64_t height, std::int64_t width);

/// From the terms that a row has, of which there may be none, to one number.
using Combine = std::function<double(const std::vector<double>&)>;

double total(const std::vector<double>& terms);
double average(const std::vector<double>& terms);
double largest(const std::vector<double>& terms);

/// `x` is [columns, width]. Only stored entries make terms.
Array sparse_product(const Matrix& m, const Array& x, const Combine& combine = total);
Array dense_product(const Array& a, const Array& b);
Matrix row_softmax(const Matrix& m);

}  // namespace oracle

#include "oracle/matrices.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace oracle {

Matrix Matrix::transposed() const {
  const std::int64_t rows = values.shape[0], columns = values.shape[1];
  Matrix result{Array::zeros({columns, rows}), Array::zeros({columns, rows})};
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t c = 0; c < columns; ++c) {
      result.values.values[c * rows + r] = values.values[r * columns + c];
      result.stored.values[c * rows + r] = stored.values[r * columns + c];
    }
  }
  return result;
}

Matrix Matrix::with(const Array& dense) const { return {where(stored, dense, 0), stored}; }

Matrix Matrix::in_blocks(std::int64_t height, std::int64_t width) const {
  const std::int64_t columns = values.shape[1];
  Matrix result = *this;
  for (std::int64_t at = 0; at < std::ssize(stored.values); ++at) {
    if (stored.values[at] == 0) continue;
    const std::int64_t top = at / columns / height * height, left = at % columns / width * width;
    for (std::int64_t r = top; r < top + height; ++r) {
      std::fill_n(result.stored.values.begin() + r * columns + left, width, 1);
    }
  }
  return result;
}

Array from_coordinates(const Array& indices, const Array& values, const Sizes& shape) {
  const std::int64_t axes = indices.shape[0], entries = indices.shape[1];
  const std::int64_t width = product(Sizes(shape.begin() + axes, shape.end()));
  Array dense = Array::zeros(shape);
  for (std::int64_t entry = 0; entry < entries; ++entry) {
    std::int64_t cell = 0;
    for (std::int64_t axis = 0; axis < axes; ++axis) {
      cell = cell * shape[axis] + std::int64_t(indices.values[axis * entries + entry]);
    }
    for (std::int64_t c = 0; c < width; ++c) {
      dense.values[cell * width + c] += values.values[entry * width + c];
    }
  }
  return dense;
}

Compressed compress(const Matrix& m, bool by_columns, std::int64_t height, std::int64_t width) {
  const Array stored = m.in_blocks(height, width).stored;
  const std::int64_t columns = stored.shape[1];
  const std::int64_t down = stored.shape[0] / height, across = columns / width;
  std::vector<double> offsets{0}, indices, values;
  for (std::int64_t major = 0; major < (by_columns ? across : down); ++major) {
    for (std::int64_t minor = 0; minor < (by_columns ? down : across); ++minor) {
      const std::int64_t corner =
          (by_columns ? minor : major) * height * columns + (by_columns ? major : minor) * width;
      if (stored.values[corner] == 0) continue;
      indices.push_back(double(minor));
      for (std::int64_t at = 0; at < height * width; ++at) {
        values.push_back(m.values.values[corner + at / width * columns + at % width]);
      }
    }
    offsets.push_back(double(indices.size()));
  }
  return {Array::vector(offsets), Array::vector(indices),
          Array({std::ssize(indices), height, width}, values)};
}

double total(const std::vector<double>& terms) { return std::reduce(terms.begin(), terms.end()); }

double average(const std::vector<double>& terms) {
  return terms.empty() ? 0 : total(terms) / double(terms.size());
}

double largest(const std::vector<double>& terms) {
  return terms.empty() ? 0 : *std::max_element(terms.begin(), terms.end());
}

Array sparse_product(const Matrix& m, const Array& x, const Combine& combine) {
  const std::int64_t rows = m.values.shape[0], depth = m.values.shape[1], width = x.shape[1];
  Array result = Array::zeros({rows, width});
  for (std::int64_t r = 0; r < rows; ++r) {
    for (std::int64_t c = 0; c < width; ++c) {
      std::vector<double> terms;
      for (std::int64_t k = 0; k < depth; ++k) {
        if (m.stored.values[r * depth + k] != 0)
          terms.push_back(m.values.values[r * depth + k] * x.values[k * width + c]);
      }
      result.values[r * width + c] = combine(terms);
    }
  }
  return result;
}

Array dense_product(const Array& a, const Array& b) {
  return sparse_product({a, Array::zeros(a.shape) + 1}, b);
}

Matrix row_softmax(const Matrix& m) {
  const Matrix powers = m.with(map([](double x) { return std::exp(x); }, m.values));
  const Array ones = Array::zeros({m.values.shape[1], 1}) + 1;
  return m.with(powers.values / sparse_product(powers, ones));
}

}  // namespace oracle

// The oracle's values. It computes in double, with plain loops, and shares no code with the
// library.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace oracle {

using Sizes = std::vector<std::int64_t>;

std::int64_t product(const Sizes& sizes);

/// A row-major array.
struct Array {
  Sizes shape;
  std::vector<double> values;

  /// Rank 0, so that a number can stand wherever an array does.
  Array(double value) : values{value} {}
  Array(Sizes sizes, std::vector<double> elements);

  static Array zeros(const Sizes& sizes);
  static Array vector(const std::vector<double>& elements);

  Array reshaped(const Sizes& sizes) const { return {sizes, values}; }
  /// Entries `indices` of the first axis.
  Array take(const std::vector<std::int64_t>& indices) const;
};

// Elementwise functions. Operands broadcast by NumPy's rules.
Array map(const std::function<double(double)>& function, const Array& x);
Array zip(const std::function<double(double, double)>& function, const Array& x, const Array& y);
Array where(const Array& condition, const Array& x, const Array& y);

Array operator+(const Array& x, const Array& y);
Array operator-(const Array& x, const Array& y);
Array operator*(const Array& x, const Array& y);
Array operator/(const Array& x, const Array& y);
Array operator>(const Array& x, const Array& y);

}  // namespace oracle

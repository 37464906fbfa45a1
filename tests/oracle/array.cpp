#include "oracle/array.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace oracle {
namespace {

Sizes padded(Sizes sizes, std::size_t rank) {
  sizes.insert(sizes.begin(), rank - sizes.size(), 1);
  return sizes;
}

Sizes common_shape(const Sizes& a, const Sizes& b) {
  const std::size_t rank = std::max(a.size(), b.size());
  Sizes common = padded(a, rank);
  const Sizes other = padded(b, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (common[axis] == 1) common[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != common[axis]) {
      throw std::logic_error("oracle: the shapes do not broadcast");
    }
  }
  return common;
}

Array expanded(const Array& x, const Sizes& shape) {
  if (x.shape == shape) return x;
  const Sizes own = padded(x.shape, shape.size());
  Array result = Array::zeros(shape);
  for (std::int64_t target = 0; target < product(shape); ++target) {
    std::int64_t rest = target, source = 0, stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (own[axis] != 1) source += rest % shape[axis] * stride;
      rest /= shape[axis];
      stride *= own[axis];
    }
    result.values[target] = x.values[source];
  }
  return result;
}

}  // namespace

std::int64_t product(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

Array::Array(Sizes sizes, std::vector<double> elements)
    : shape(std::move(sizes)), values(std::move(elements)) {
  if (product(shape) != std::ssize(values)) {
    throw std::logic_error("oracle: the values do not fill the shape");
  }
}

Array Array::zeros(const Sizes& sizes) { return {sizes, std::vector<double>(product(sizes))}; }

Array Array::vector(const std::vector<double>& elements) {
  return {{std::ssize(elements)}, elements};
}

Array Array::take(const std::vector<std::int64_t>& indices) const {
  const std::int64_t width = product({shape.begin() + 1, shape.end()});
  std::vector<double> taken;
  for (const std::int64_t index : indices) {
    for (std::int64_t i = 0; i < width; ++i) taken.push_back(values.at(index * width + i));
  }
  Sizes sizes = shape;
  sizes[0] = std::ssize(indices);
  return {sizes, taken};
}

Array map(const std::function<double(double)>& function, const Array& x) {
  Array result = x;
  for (double& value : result.values) value = function(value);
  return result;
}

Array zip(const std::function<double(double, double)>& function, const Array& x, const Array& y) {
  const Sizes shape = common_shape(x.shape, y.shape);
  Array result = expanded(x, shape);
  const Array right = expanded(y, shape);
  for (std::size_t i = 0; i < result.values.size(); ++i) {
    result.values[i] = function(result.values[i], right.values[i]);
  }
  return result;
}

Array where(const Array& condition, const Array& x, const Array& y) {
  const Sizes shape = common_shape(condition.shape, common_shape(x.shape, y.shape));
  const Array chosen = expanded(condition, shape), otherwise = expanded(y, shape);
  Array result = expanded(x, shape);
  for (std::size_t i = 0; i < result.values.size(); ++i) {
    if (chosen.values[i] == 0) result.values[i] = otherwise.values[i];
  }
  return result;
}

Array operator+(const Array& x, const Array& y) { return zip(std::plus(), x, y); }
Array operator-(const Array& x, const Array& y) { return zip(std::minus(), x, y); }
Array operator*(const Array& x, const Array& y) { return zip(std::multiplies(), x, y); }
Array operator/(const Array& x, const Array& y) { return zip(std::divides(), x, y); }
Array operator>(const Array& x, const Array& y) { return zip(std::greater(), x, y); }

}  // namespace oracle

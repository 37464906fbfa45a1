// Short lists of integers, as arguments.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "espalier/core/shape.hpp"

namespace espalier {

/// A list of axes or sizes, which `values` returns. Pass one integer, a braced list, a vector or a
/// `Shape`. Unlike in a `Shape`, the numbers may be negative. A float or a bool does not compile.
class Dims {
 public:
  Dims() = default;
  Dims(std::int64_t one) : values_{one} {}
  Dims(std::initializer_list<std::int64_t> values) : values_(values) {}
  Dims(std::vector<std::int64_t> values) : values_(std::move(values)) {}
  Dims(const Shape& shape) : values_(shape.begin(), shape.end()) {}
  /// Deleted so that `max(x, 0.f)`, a mistake for `maximum`, and `sum(x, true)` do not compile.
  /// Their second argument would otherwise be taken for an axis.
  template <class T>
  requires std::floating_point<T> || std::same_as<T, bool> Dims(T)
  = delete;

  const std::vector<std::int64_t>& values() const { return values_; }

 private:
  std::vector<std::int64_t> values_;
};

}  // namespace espalier

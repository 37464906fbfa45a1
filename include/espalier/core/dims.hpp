// Short lists of integers, as arguments.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "espalier/core/shape.hpp"

namespace espalier {

/// Axes or sizes: one integer, or a list. Unlike a `Shape`'s, they may be negative.
class Dims {
 public:
  Dims() = default;
  Dims(std::int64_t one) : values_{one} {}
  Dims(std::initializer_list<std::int64_t> values) : values_(values) {}
  Dims(std::vector<std::int64_t> values) : values_(std::move(values)) {}
  Dims(const Shape& shape) : values_(shape.begin(), shape.end()) {}

  const std::vector<std::int64_t>& values() const { return values_; }

 private:
  std::vector<std::int64_t> values_;
};

}  // namespace espalier

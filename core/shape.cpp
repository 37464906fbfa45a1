#include "espalier/core/shape.hpp"

#include <algorithm>
#include <ostream>
#include <span>

#include "core/text.hpp"

namespace espalier {

Shape::Shape(const std::int64_t* sizes, std::size_t rank) : rank_(static_cast<int>(rank)) {
  const std::span all(sizes, rank);
  if (rank > kMaxRank) detail::fail("Shape", rank, " axes are more than the limit of ", kMaxRank);
  // Zeros are left out of the bound, so that no product of some of the sizes can overflow.
  std::int64_t bound = 1;
  for (const std::int64_t size : all) {
    if (size < 0) detail::fail("Shape", "[", detail::join(all), "] has a negative size");
    if (__builtin_mul_overflow(bound, std::max<std::int64_t>(size, 1), &bound) || bound >> 56) {
      detail::fail("Shape", "[", detail::join(all), "] has more than 2^56 elements");
    }
    numel_ *= size;
  }
  std::copy(all.begin(), all.end(), sizes_.begin());
}

void Shape::refuse_axis(int axis) const {
  detail::fail("Shape", "axis ", axis, " is out of range for ", *this);
}

Shape Shape::slice(int first, int last) const {
  last = std::clamp(last, 0, rank_);
  first = std::clamp(first, 0, last);
  return {begin() + first, static_cast<std::size_t>(last - first)};
}

Shape Shape::with(int axis, std::int64_t size) const {
  if (axis < -rank_ || axis >= rank_) refuse_axis(axis);
  std::array<std::int64_t, kMaxRank> sizes = sizes_;
  sizes[axis < 0 ? axis + rank_ : axis] = size;
  return {sizes.data(), this->size()};
}

Shape Shape::join(const Shape& rest) const {
  std::array<std::int64_t, 2 * kMaxRank> sizes{};
  std::copy(rest.begin(), rest.end(), std::copy(begin(), end(), sizes.begin()));
  return {sizes.data(), size() + rest.size()};
}

std::string to_string(const Shape& shape) { return detail::str("[", detail::join(shape), "]"); }

std::string to_string(Int3 value) {
  return detail::str("(", value.x, ", ", value.y, ", ", value.z, ")");
}

std::string to_string(Float3 value) {
  return detail::str("(", value.x, ", ", value.y, ", ", value.z, ")");
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, Int3 value) { return out << to_string(value); }

}  // namespace espalier

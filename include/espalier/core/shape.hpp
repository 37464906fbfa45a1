// Sizes of tensors, grids and kernels.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>

namespace espalier {

/// The sizes of a tensor's axes, none of which is negative. `begin` and `end` iterate over them.
class Shape {
 public:
  /// The largest number of axes that a tensor can have.
  static constexpr int kMaxRank = 8;

  constexpr Shape() = default;
  Shape(std::initializer_list<std::int64_t> sizes) : Shape(sizes.begin(), sizes.size()) {}
  Shape(const std::vector<std::int64_t>& sizes) : Shape(sizes.data(), sizes.size()) {}

  /// `rank` and `size` both return the number of axes.
  constexpr int rank() const { return rank_; }
  constexpr std::size_t size() const { return static_cast<std::size_t>(rank_); }
  /// Returns the product of the sizes.
  constexpr std::int64_t numel() const { return numel_; }

  /// Returns the size of an axis. A negative axis counts from the end. Throws if it is out of
  /// range.
  std::int64_t operator[](int axis) const {
    if (axis < -rank_ || axis >= rank_) refuse_axis(axis);
    return begin()[axis < 0 ? axis + rank_ : axis];
  }

  constexpr const std::int64_t* begin() const { return sizes_.data(); }
  constexpr const std::int64_t* end() const { return sizes_.data() + rank_; }

  /// Returns the axes from `first` up to but not including `last`.
  Shape slice(int first, int last = kMaxRank) const;
  /// Returns a copy in which `axis` has the given size.
  Shape with(int axis, std::int64_t size) const;
  /// Returns these axes followed by those of `rest`.
  Shape join(const Shape& rest) const;

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  Shape(const std::int64_t* sizes, std::size_t rank);
  [[noreturn]] void refuse_axis(int axis) const;

  std::array<std::int64_t, kMaxRank> sizes_{};
  std::int64_t numel_ = 1;
  int rank_ = 0;
};

/// An integer for each spatial axis: `x`, `y` and `z`, which `[]` numbers from 0. A single number
/// applies to all three, so a stride may be written as `2` or as `{2, 2, 1}`.
struct Int3 {
  int x = 0, y = 0, z = 0;

  constexpr Int3() = default;
  constexpr Int3(int all) : x(all), y(all), z(all) {}
  constexpr Int3(int along_x, int along_y, int along_z) : x(along_x), y(along_y), z(along_z) {}
  /// Deleted, because a factor such as 1.5 would be truncated silently.
  template <std::floating_point T>
  Int3(T) = delete;

  constexpr int operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr int& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  /// Returns x · y · z.
  constexpr std::int64_t volume() const { return std::int64_t{x} * y * z; }

  friend constexpr bool operator==(Int3, Int3) = default;
};

/// A length or a position along `x`, `y` and `z`, which `[]` numbers from 0. A single number
/// applies to all three.
struct Float3 {
  float x = 0, y = 0, z = 0;

  constexpr Float3() = default;
  constexpr Float3(float all) : x(all), y(all), z(all) {}
  constexpr Float3(float along_x, float along_y, float along_z)
      : x(along_x), y(along_y), z(along_z) {}

  constexpr float operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

/// `to_string` and `<<` format these types for messages.
std::string to_string(const Shape& shape);
std::string to_string(Int3 value);
std::string to_string(Float3 value);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, Int3 value);

}  // namespace espalier

// Numbers and shapes as binary files store them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "espalier/core/shape.hpp"
#include "io/file.hpp"
#include "kernels/half.hpp"

namespace espalier::detail {

static_assert(std::endian::native == std::endian::little, "files are written as memory holds them");

template <class T>
T load_unaligned(const char* bytes, bool big_endian) {
  std::array<char, sizeof(T)> copy;
  std::memcpy(copy.data(), bytes, sizeof(T));
  if (big_endian) std::reverse(copy.begin(), copy.end());
  return std::bit_cast<T>(copy);
}

/// How a number is stored, in NumPy's terms.
struct Encoding {
  char kind = 'f';  ///< 'b' for boolean, 'i' or 'u' for integer, 'f' for floating point.
  std::size_t size = 4;
  bool big_endian = false;

  /// Reads the number at `bytes`. `T` must be floating point if the number is.
  template <class T>
  T read(const char* bytes) const {
    return with_type([&]<class Stored>(Stored) {
      return static_cast<T>(kernels::widen(load_unaligned<Stored>(bytes, big_endian)));
    });
  }

  /// Reads `count` numbers that are `stride` bytes apart, and writes them `pitch` apart.
  void read_strided(const char* bytes, std::size_t stride, std::size_t count, float* to,
                    std::size_t pitch) const {
    with_type([=, swaps = big_endian]<class Stored>(Stored) {
      const auto at = [&](std::size_t i, bool swapped) {
        return float(kernels::widen(load_unaligned<Stored>(bytes + i * stride, swapped)));
      };
      for (std::size_t i = 0; swaps && i < count; ++i) to[i * pitch] = at(i, true);
      for (std::size_t i = 0; !swaps && i < count; ++i) to[i * pitch] = at(i, false);
    });
  }

  /// Calls `as` with a zero of the stored type.
  template <class Visit>
  std::invoke_result_t<Visit, float> with_type(const Visit& as) const {
    if (kind == 'f') return size == 4 ? as(float{}) : size == 8 ? as(double{}) : as(kernels::f16{});
    switch (size) {
      case 1: return kind == 'i' ? as(std::int8_t{}) : as(std::uint8_t{});
      case 2: return kind == 'i' ? as(std::int16_t{}) : as(std::uint16_t{});
      case 4: return kind == 'i' ? as(std::int32_t{}) : as(std::uint32_t{});
      default: return kind == 'i' ? as(std::int64_t{}) : as(std::uint64_t{});
    }
  }
};

/// Checks the shape that a file declares for `what`. The result's size in bytes cannot overflow.
inline Shape declared_shape(const InputFile& file, std::string_view what,
                            const std::vector<std::int64_t>& axes) {
  if (axes.size() > Shape::kMaxRank) {
    file.refuse("has ", what, " with ", axes.size(), " axes; the limit is ", Shape::kMaxRank);
  }
  try {
    return axes;
  } catch (const Error&) {
    file.refuse("has ", what, " whose shape [", join(axes), "] is too large");
  }
}

/// Copies a strided array to row-major order. Elements have `size` bytes; `strides` count elements.
std::string to_row_major(const char* first, std::size_t size, const Shape& shape,
                         std::span<const std::int64_t> strides);

}  // namespace espalier::detail

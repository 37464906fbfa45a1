// Element types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace espalier {

/// The element types, in order of promotion: an op on two dtypes gives the later one. The
/// exceptions are float16 with bfloat16, which gives float32, and uint8 with int8, which gives
/// int32.
enum class DType : std::uint8_t { boolean, uint8, int8, int32, int64, float16, bfloat16, float32 };

/// `boolean`, `uint8`, `int8`, `int32`, `int64`, `float16`, `bfloat16` and `float32` are short
/// names for the values of `DType`.
inline constexpr DType boolean = DType::boolean;
inline constexpr DType uint8 = DType::uint8;
inline constexpr DType int8 = DType::int8;
inline constexpr DType int32 = DType::int32;
inline constexpr DType int64 = DType::int64;
inline constexpr DType float16 = DType::float16;
inline constexpr DType bfloat16 = DType::bfloat16;
inline constexpr DType float32 = DType::float32;

/// Returns whether `dtype` is float16, bfloat16 or float32.
constexpr bool is_floating(DType dtype) { return dtype >= float16; }

/// Returns the number of bytes in one element.
constexpr std::size_t size_of(DType dtype) {
  switch (dtype) {
    case boolean:
    case uint8:
    case int8: return 1;
    case float16:
    case bfloat16: return 2;
    case int32:
    case float32: return 4;
    case int64: return 8;
  }
  return 0;
}

/// `to_string` and `<<` give a dtype's name.
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace espalier

// What sorting and scanning work on: the lines of a tensor along one axis, and elements of any
// dtype.
#pragma once

#include "kernels/half.hpp"
#include "kernels/task.hpp"

namespace espalier::kernels {

/// A tensor is [positions, inner]. Its positions fall into segments, and a *line* is one column of
/// one segment. The segments have `length` positions each, or are the items that `starts` and
/// `segment_of` describe.
struct Lines {
  const int *starts, *segment_of;
  i64 length, inner;

  ES_FN i64 segment(i64 position) const {
    return starts != nullptr ? segment_of[position] : u32(position) / u32(length);
  }
  ES_FN i64 start(i64 index) const { return starts != nullptr ? starts[index] : index * length; }
  ES_FN i64 position(i64 element) const { return inner == 1 ? element : u32(element) / u32(inner); }

  /// An element's line, its place in that line, and its place if the lines are laid end to end.
  struct Place {
    i64 line, rank, slot;
  };
  ES_FN Place place(i64 element) const {
    const i64 at = position(element), column = element - at * inner, own = segment(at),
              first = start(own);
    return {own * inner + column, at - first,
            first * inner + column * (start(own + 1) - first) + at - first};
  }
};

/// The enumerators are in the order of `DType`'s.
enum class Stored : int { boolean, uint8, int8, int32, int64, float16, bfloat16, float32 };

struct Elements {
  const void* data;
  Stored dtype;

  /// An unsigned number that sorts as the element does. NaNs are equal and come last, and so are
  /// both zeros equal.
  ES_FN u64 key(i64 at) const {
    const auto of_integer = [](i64 value) { return u64(value) ^ u64(1) << 63; };
    const auto of_real = [](float value) -> u64 {
      const u32 bits = value == 0 ? 0 : bit_cast<u32>(value);
      return value != value ? kNaN : bits ^ (u32(int(bits) >> 31) | 1u << 31);
    };
    switch (dtype) {
      case Stored::float32: return of_real(static_cast<const float*>(data)[at]);
      case Stored::int64: return of_integer(static_cast<const i64*>(data)[at]);
      case Stored::int32: return u32(static_cast<const int*>(data)[at]) ^ 1u << 31;
      case Stored::float16: return of_real(widen(static_cast<const f16*>(data)[at]));
      case Stored::bfloat16: return of_real(widen(static_cast<const bf16*>(data)[at]));
      case Stored::int8: return static_cast<const u8*>(data)[at] ^ 128;
      default: return static_cast<const u8*>(data)[at];
    }
  }

  ES_FN bool is_nan(u64 its_key) const { return dtype >= Stored::float16 && its_key == kNaN; }

  static constexpr u32 kNaN = ~0u;
};

}  // namespace espalier::kernels

// Integer helpers.
#pragma once

#include <bit>
#include <cstdint>

namespace espalier::detail {

using i64 = std::int64_t;
using u64 = std::uint64_t;

constexpr i64 ceil_div(i64 value, i64 step) { return (value + step - 1) / step; }
constexpr i64 round_up(i64 value, i64 step) { return ceil_div(value, step) * step; }
constexpr i64 ceil_pow2(i64 value) { return i64(std::bit_ceil(u64(value))); }

/// Hashes words to 64 bits, two at a time, by folding their 128-bit product.
template <class Word, class... Rest>
constexpr u64 mix(u64 hash, Word word, Rest... rest) {
  const auto product = static_cast<__uint128_t>(hash ^ 0xbf58476d1ce4e5b9) *
                       (static_cast<u64>(word) ^ 0x94d049bb133111eb);
  hash = static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
  if constexpr (sizeof...(Rest) > 0) hash = mix(hash, rest...);
  return hash;
}

inline u64 address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

}  // namespace espalier::detail

// The stand-in's own contents of a CUtensorMap, whose real layout is NVIDIA's secret.
#pragma once

#include <array>
#include <cstdint>

namespace standin {

struct TensorMap {
  static constexpr uint32_t kMagic = 0x70616d74;
  static constexpr int kMostDims = 5;

  uint32_t magic = kMagic;
  uint8_t rank = 0, element_bytes = 0;
  /// The width of the rows within which 16-byte chunks are permuted. 16 permutes nothing.
  uint16_t swizzle_bytes = 16;
  uint64_t address = 0;
  /// Innermost first. Strides are in bytes.
  std::array<uint64_t, kMostDims> sizes{}, strides{};
  std::array<uint32_t, kMostDims> box{};
};
static_assert(sizeof(TensorMap) <= 128);

/// Where the chunk at a shared address really is. TMA and wgmma both permute by the address's own
/// bits, which is why a tile must be aligned to eight of its rows.
constexpr uint32_t swizzled(uint32_t address, uint32_t swizzle_bytes) {
  return address ^ (address >> 7 & (swizzle_bytes / 16 - 1)) << 4;
}

}  // namespace standin

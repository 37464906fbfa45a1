// The 16-bit float formats, converted without branches so that loops over lanes vectorise.
#pragma once

#include <bit>
#include <cstdint>

namespace standin {

constexpr uint16_t kNarrowNan = 0x7fff;

struct Float16 {
  static constexpr int kFractionBits = 10, kLeastExponent = -14;
  static constexpr double kLargest = 65504;

  static float widen(uint16_t bits) {
    const uint32_t magnitude = bits & 0x7fffU, sign = (bits & 0x8000U) << 16;
    const uint32_t rebased = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
    const auto subnormal = std::bit_cast<uint32_t>(float(int32_t(magnitude)) * 0x1p-24F);
    return std::bit_cast<float>(sign | (magnitude < 0x400 ? subnormal : rebased));
  }

  /// To nearest, ties to even.
  static uint16_t narrow(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = bits & 0x7fffffff, sign = bits >> 16 & 0x8000;
    // The floats just above 0.5 are 2^-24 apart, as the subnormal halves are.
    const uint32_t subnormal =
        std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - (126U << 23);
    const uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const uint32_t result = magnitude < 113U << 23 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return magnitude > 0x7f800000 ? kNarrowNan : sign | result;
  }
};

struct BFloat16 {
  static constexpr int kFractionBits = 7, kLeastExponent = -126;
  static constexpr double kLargest = 0x1.fep127;

  static float widen(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

  /// To nearest, ties to even.
  static uint16_t narrow(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return value != value ? kNarrowNan : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

}  // namespace standin

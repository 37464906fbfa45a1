#include "oracle/formats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace oracle {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// An IEEE binary format.
struct Format {
  int exponent_bits, fraction_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  int least_exponent() const { return 1 - bias(); }
  int exponent_of(double value) const { return std::max(std::ilogb(value), least_exponent()); }
  std::uint64_t infinity() const { return ((1ull << exponent_bits) - 1) << fraction_bits; }
  std::uint64_t sign() const { return 1ull << (exponent_bits + fraction_bits); }
};

Format format_of(DType dtype) {
  if (dtype == DType::float16) return {5, 10};
  return dtype == DType::bfloat16 ? Format{8, 7} : Format{8, 23};
}

/// `value` is one that the dtype holds exactly.
std::uint64_t bits_of(double value, DType dtype) {
  if (!is_floating(dtype)) {
    return value >= 0x1p63 ? INT64_MAX : static_cast<std::int64_t>(value);
  }
  const Format format = format_of(dtype);
  const std::uint64_t sign = std::signbit(value) ? format.sign() : 0;
  if (std::isnan(value)) return format.infinity() | 1ull << (format.fraction_bits - 1);
  if (std::isinf(value)) return sign | format.infinity();
  // A normal number's leading one carries into the exponent field, which a denormal leaves at zero.
  const std::uint64_t binade = format.exponent_of(value) - format.least_exponent();
  const auto steps = static_cast<std::uint64_t>(std::abs(value) / spacing(value, dtype));
  return sign | ((binade << format.fraction_bits) + steps);
}

double value_of(std::uint64_t bits, DType dtype) {
  if (dtype == DType::int8) return static_cast<std::int8_t>(bits);
  if (dtype == DType::int32) return static_cast<std::int32_t>(bits);
  if (!is_floating(dtype)) return static_cast<double>(static_cast<std::int64_t>(bits));
  const Format format = format_of(dtype);
  const double sign = (bits & format.sign()) != 0 ? -1 : 1;
  const std::uint64_t magnitude = bits & ~format.sign();
  if (magnitude > format.infinity()) return std::nan("");
  if (magnitude == format.infinity()) return sign * kInfinity;
  const int binade = std::max(static_cast<int>(magnitude >> format.fraction_bits) - 1, 0);
  const auto steps = magnitude - (static_cast<std::uint64_t>(binade) << format.fraction_bits);
  return sign * std::ldexp(steps, binade + format.least_exponent() - format.fraction_bits);
}

double saturated(double value, double least, double greatest) {
  // Adding zero turns the -0 that truncation can give into the only zero that integers have.
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), least, greatest) + 0.0;
}

}  // namespace

double spacing(double value, DType dtype) {
  if (!is_floating(dtype)) return 0;
  const Format format = format_of(dtype);
  return std::ldexp(1, format.exponent_of(value) - format.fraction_bits);
}

double rounded(double value, DType dtype) {
  switch (dtype) {
    case DType::boolean: return value != 0;
    case DType::uint8: return saturated(value, 0, 255);
    case DType::int8: return saturated(value, -128, 127);
    case DType::int32: return saturated(value, -0x1p31, 0x1p31 - 1);
    case DType::int64: return saturated(value, -0x1p63, 0x1p63);
    default: break;
  }
  if (!std::isfinite(value)) return value;
  const double step = spacing(value, dtype);
  const double nearest = std::nearbyint(value / step) * step;
  return std::ilogb(nearest) > format_of(dtype).bias() ? std::copysign(kInfinity, value) : nearest;
}

Array rounded(const Array& x, DType dtype) {
  return map([dtype](double value) { return rounded(value, dtype); }, x);
}

Array wrapped(const Array& x, DType dtype) {
  const double count = size_of(dtype) == 1 ? 0x1p8 : 0x1p32;
  const double least = dtype == DType::uint8 ? 0 : -count / 2;
  return map([=](double value) { return value - count * std::floor((value - least) / count); }, x);
}

static_assert(std::endian::native == std::endian::little, "an element is the low bytes of a word");

std::vector<std::byte> encode(const Array& x, DType dtype) {
  const std::size_t size = size_of(dtype);
  std::vector<std::byte> bytes(x.values.size() * size);
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    const std::uint64_t bits = bits_of(rounded(x.values[i], dtype), dtype);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

Array decode(const std::vector<std::byte>& bytes, const Sizes& shape, DType dtype) {
  const std::size_t size = size_of(dtype);
  Array x = Array::zeros(shape);
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes.at(i * size), size);
    x.values[i] = value_of(bits, dtype);
  }
  return x;
}

}  // namespace oracle

#include "io/element_type.hpp"

#include <cmath>

#include "io/binary.hpp"

namespace espalier::detail {
namespace {

template <class From, class To>
void cast_elements(const char* from, void* to, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    static_cast<To*>(to)[i] = static_cast<To>(load_unaligned<From>(from + i * sizeof(From), false));
  }
}

/// The value of an 8-bit float that is neither infinite nor NaN.
float finite_float8(int bits, int mantissa_bits, int bias) {
  const int exponent = (bits & 0x7f) >> mantissa_bits, one = 1 << mantissa_bits;
  const int mantissa = bits % one + (exponent > 0 ? one : 0);
  const float size = std::ldexp(float(mantissa), std::max(exponent, 1) - bias - mantissa_bits);
  return bits & 0x80 ? -size : size;
}

float from_e4m3(int bits) { return (bits & 0x7f) == 0x7f ? NAN : finite_float8(bits, 3, 7); }
float from_e5m2(int bits) { return kernels::widen(kernels::f16(bits << 8)); }
float from_e4m3fnuz(int bits) { return bits == 0x80 ? NAN : finite_float8(bits, 3, 8); }
float from_e5m2fnuz(int bits) { return bits == 0x80 ? NAN : finite_float8(bits, 2, 16); }
float from_e8m0(int bits) { return bits == 0xff ? NAN : std::ldexp(1.f, bits - 127); }

template <float (*kValue)(int)>
void widen_float8(const char* from, void* to, std::size_t count) {
  std::array<float, 256> values;
  for (int bits = 0; bits < 256; ++bits) values[bits] = kValue(bits);
  std::transform(from, from + count, static_cast<float*>(to),
                 [&](unsigned char bits) { return values[bits]; });
}

/// Espalier's own dtypes come first, because `element_type` returns the first match.
constexpr ElementType kElementTypes[]{
    {"BOOL", "bool", "BoolStorage", 1, boolean},
    {"U8", "uint8", "ByteStorage", 1, uint8},
    {"I8", "int8", "CharStorage", 1, int8},
    {"I32", "int32", "IntStorage", 4, int32},
    {"I64", "int64", "LongStorage", 8, int64},
    {"F16", "float16", "HalfStorage", 2, float16},
    {"BF16", "bfloat16", "BFloat16Storage", 2, bfloat16},
    {"F32", "float32", "FloatStorage", 4, float32},
    {"F64", "float64", "DoubleStorage", 8, float32, cast_elements<double, float>},
    {"I16", "int16", "ShortStorage", 2, int32, cast_elements<std::int16_t, std::int32_t>},
    {"U16", "uint16", "", 2, int32, cast_elements<std::uint16_t, std::int32_t>},
    {"U32", "uint32", "", 4, int64, cast_elements<std::uint32_t, std::int64_t>},
    {"U64", "uint64", "", 8, int64},
    {"F8_E4M3", "float8_e4m3fn", "", 1, float32, widen_float8<from_e4m3>},
    {"F8_E5M2", "float8_e5m2", "", 1, float32, widen_float8<from_e5m2>},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz", "", 1, float32, widen_float8<from_e4m3fnuz>},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz", "", 1, float32, widen_float8<from_e5m2fnuz>},
    {"F8_E8M0", "float8_e8m0fnu", "", 1, float32, widen_float8<from_e8m0>}};

}  // namespace

std::span<const ElementType> element_types() { return kElementTypes; }

const ElementType& element_type(DType dtype) {
  return *std::ranges::find(kElementTypes, dtype, &ElementType::dtype);
}

void check_elements(const NamedFile& file, std::string_view name, const ElementType& type,
                    std::string_view bytes) {
  if (type.dtype == boolean && std::ranges::any_of(bytes, [](unsigned char c) { return c > 1; })) {
    file.refuse("has a boolean tensor '", name, "' with a byte that is neither 0 nor 1");
  }
  if (type.torch_name != "uint64") return;
  for (std::size_t at = 0; at < bytes.size(); at += type.size) {
    if (load_unaligned<std::int64_t>(&bytes[at], false) >= 0) continue;
    file.refuse("has a uint64 tensor '", name, "' with a value that int64 cannot hold; save its ",
                "view(torch.int64) to keep the bits");
  }
}

Tensor decoded(const ElementType& type, const char* bytes, const Shape& shape, Device device) {
  if (type.convert == nullptr) return Tensor::from_bytes(bytes, shape, type.dtype, device);
  std::vector<std::byte> values(shape.numel() * size_of(type.dtype));
  type.convert(bytes, values.data(), shape.numel());
  return Tensor::from_bytes(values.data(), shape, type.dtype, device);
}

}  // namespace espalier::detail

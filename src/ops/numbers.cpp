#include "ops/numbers.hpp"

#include "core/text.hpp"
#include "kernels/half.hpp"

namespace espalier::detail {

void check_fits(std::string_view op, i64 number, DType dtype) {
  const bool fits = dtype == uint8  ? -255 <= number && number <= 255
                    : dtype == int8 ? number == static_cast<std::int8_t>(number)
                                    : dtype != int32 || number == static_cast<std::int32_t>(number);
  if (!fits) {
    fail(op, "the number ", number, " does not fit the result's dtype, ", dtype,
         ": use a wider one");
  }
}

void check_signed(std::string_view op, const Scalar& number) {
  if (number.integer < 0 && number.real > 0)
    fail(op, "the number ", static_cast<u64>(number.integer), " does not fit int64");
}

float rounded_to_half(double number, DType half) {
  const auto single = static_cast<float>(number);
  return half == float16 ? kernels::widen(kernels::narrow_to_f16(single))
                         : kernels::widen(kernels::narrow_to_bf16(single));
}

}  // namespace espalier::detail

#include "espalier/ops/create.hpp"

#include <cmath>

#include "ops/numbers.hpp"
#include "ops/rule.hpp"
#include "runtime/devices.hpp"

namespace espalier {

detail::TermPtr detail::filled_like(const Type& type, const Number& value) {
  runtime::backend(type.device);
  Source number = value.lower();
  bool real = is_floating(value.type().dtype);
  const double given = number.scalar.real, limit = type.dtype == int64 ? 0x1p63 : 0x1p31;
  if (is_floating(type.dtype) && given >= 0x1p63) real = true;
  if (!real) check_signed("full", number.scalar);
  if (real && (type.dtype == int32 || type.dtype == int64) && std::abs(given) < limit) {
    number = whole(static_cast<i64>(given));  // float32 would lose its low bits.
    real = false;
  }
  if (!real) check_fits("full", number.scalar.integer, type.dtype);
  const ir::Mapped result{real ? float32 : int64, type.dtype, type.shape.numel(), "full", true};
  return make_term(shaped(type, type.shape), ir::map(scalar_ops::copy, result, std::move(number)));
}

Lazy<Tensor> zeros(const Shape& shape, TensorOptions options) { return full(shape, 0, options); }

Lazy<Tensor> ones(const Shape& shape, TensorOptions options) { return full(shape, 1, options); }

Lazy<Tensor> arange(std::int64_t start, std::int64_t stop, std::int64_t step, Device device) {
  using namespace detail;
  if (step == 0) fail("arange", "the step must not be 0");
  runtime::backend(device);
  const __int128_t span = __int128_t{stop} - start,
                   count = (span + step + (step > 0 ? -1 : 1)) / step;
  const Shape shape{static_cast<i64>(std::clamp<__int128_t>(count, 0, i64{1} << 62))};
  const Value steps =
      ir::map(scalar_ops::mul, {int64, int64, shape[0]}, ir::positions(shape[0]), whole(step));
  return Lazy<Tensor>(
      make_term(dense_type(shape, {int64, device}),
                ir::map(scalar_ops::add, {int64, int64, shape[0], "arange"}, steps, whole(start))));
}

Lazy<Tensor> arange(std::int64_t start, std::int64_t stop, Device device) {
  return arange(start, stop, 1, device);
}

Lazy<Tensor> arange(std::int64_t stop, Device device) { return arange(0, stop, 1, device); }

}  // namespace espalier

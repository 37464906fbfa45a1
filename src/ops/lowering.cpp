#include "ops/lowering.hpp"

namespace espalier::detail {

Value converted(const Value& x, DType dtype) { return x->dtype == dtype ? x : named(x, dtype, {}); }

Value in_registers(const Value& x, DType dtype) {
  return ir::register_type(x->dtype) == ir::register_type(dtype)
             ? x
             : named(x, ir::register_type(dtype), {});
}

Value named(const Value& x, DType dtype, std::string_view label) {
  return ir::map(scalar_ops::copy, {x->dtype, dtype, x->size, label}, x);
}

Value scale_and_shift(Value x, const Value& gain, const Value& bias, const Type& result,
                      std::string_view label) {
  const i64 size = result.shape.numel(), width = result.shape[-1];
  const ir::Mapped last{float32, result.dtype, size, label};
  if (gain) {
    Value factor = in_every_row(gain, size / width, width);
    if (!bias) return ir::map(scalar_ops::mul, last, std::move(x), std::move(factor));
    x = apply(scalar_ops::mul, size, std::move(x), std::move(factor));
  }
  if (!bias) return ir::map(scalar_ops::copy, last, std::move(x));
  return ir::map(scalar_ops::add, last, std::move(x), in_every_row(bias, size / width, width));
}

}  // namespace espalier::detail

#include "ops/lowering.hpp"

namespace espalier::detail {

Value apply(const ScalarOp& op, i64 size, Source x, Source y, Source z) {
  return ir::map(op, {float32, float32, size}, std::move(x), std::move(y), std::move(z));
}

Value constant(i64 number, DType dtype, i64 size) {
  return ir::map(scalar_ops::copy, {dtype, dtype, size}, whole(number));
}

Value converted(const Value& x, DType dtype) { return x->dtype == dtype ? x : named(x, dtype, {}); }

Value in_registers(const Value& x, DType dtype) {
  return ir::register_type(x->dtype) == ir::register_type(dtype)
             ? x
             : named(x, ir::register_type(dtype), {});
}

Value named(const Value& x, DType dtype, std::string_view label) {
  return ir::map(scalar_ops::copy, {x->dtype, dtype, x->size, label}, x);
}

Value take_rows(Value x, ir::RelationPtr sources, i64 rows, i64 width, std::string_view label) {
  if (x->size == 0) return constant(0, x->dtype, rows * width);
  return ir::gather(std::move(x), rows, {std::move(sources), width, width}, label);
}

Value along_rows(Value column, i64 rows, i64 width) {
  return ir::gather(std::move(column), rows, {nullptr, width, 1});
}

Value in_every_row(Value row, i64 rows, i64 width) {
  return ir::gather(std::move(row), rows, {ir::single_relation(), width, width});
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

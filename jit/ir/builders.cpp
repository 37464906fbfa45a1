#include "ir/builders.hpp"

namespace espalier::detail::ir {

Value apply(const ScalarOp& op, i64 size, Source x, Source y, Source z) {
  return map(op, {float32, float32, size}, std::move(x), std::move(y), std::move(z));
}

Value constant(i64 number, DType dtype, i64 size) {
  return map(scalar_ops::copy, {dtype, dtype, size}, whole(number));
}

Value take_rows(Value x, RelationPtr sources, i64 rows, i64 width, std::string_view label) {
  if (x->size == 0) return constant(0, x->dtype, rows * width);
  return gather(std::move(x), rows, {std::move(sources), width, width}, label);
}

Value along_rows(Value column, i64 rows, i64 width) {
  return gather(std::move(column), rows, {nullptr, width, 1});
}

Value in_every_row(Value row, i64 rows, i64 width) {
  return gather(std::move(row), rows, {single_relation(), width, width});
}

}  // namespace espalier::detail::ir

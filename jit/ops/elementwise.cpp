#include "espalier/ops/elementwise.hpp"

#include "ops/broadcast.hpp"

namespace espalier::detail {
namespace {

/// The dtype that the operands share. A number raises it only to reach the number's own kind.
DType common_dtype(const ScalarOp& op, std::span<const Type* const> operands) {
  DType tensors = boolean, numbers = boolean;
  for (const Type* operand : operands.subspan(op.typing == Typing::select ? 1 : 0)) {
    DType& common = operand->role == Role::scalar ? numbers : tensors;
    common = promote(common, operand->dtype);
  }
  if (!is_floating(tensors) && (is_floating(numbers) || op.typing == Typing::floating))
    return float32;
  const bool counts = op.typing == Typing::numeric || op.typing == Typing::modular;
  return tensors == boolean && (numbers != boolean || counts) ? int32 : tensors;
}

bool fits_int32(i64 value) { return value == static_cast<std::int32_t>(value); }

}  // namespace

Type check_elementwise(const ScalarOp& op, std::initializer_list<const Type*> list) {
  const std::span operands(list.begin(), list.size());
  const std::size_t conditions = op.typing == Typing::logical  ? operands.size()
                                 : op.typing == Typing::select ? 1
                                                               : 0;
  for (const Type* operand : operands.first(conditions)) {
    if (operand->dtype == boolean) continue;
    fail(op.name, op.typing == Typing::select ? "the condition" : "each operand",
         " must be boolean, but has the dtype ", operand->dtype);
  }
  Type result = broadcast_types(op.name, operands);
  result.dtype = op.typing == Typing::predicate ? boolean : common_dtype(op, operands);
  return result;
}

Value lower_elementwise(const ScalarOp& op, const Type& result,
                        std::initializer_list<Arg*> operands) {
  std::array<const Type*, kMaxOperands> types{};
  std::size_t count = 0;
  bool wide_number = false;
  for (Arg* operand : operands) {
    types[count++] = &operand->type;
    if (operand->value) broadcast(*operand, result);
    wide_number |= !fits_int32(operand->scalar.integer);
  }
  DType compute =
      op.typing == Typing::predicate ? common_dtype(op, {types.data(), count}) : result.dtype;
  if (wide_number && !is_floating(compute)) compute = int64;
  Source none;
  const auto source = [&](std::size_t i) -> Source&& {
    return std::move(i < count ? *operands.begin()[i] : none);
  };
  return map(op, {compute, result.dtype, result.shape.numel(), op.name}, source(0), source(1),
             source(2));
}

}  // namespace espalier::detail

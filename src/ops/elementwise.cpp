#include "espalier/ops/elementwise.hpp"

#include <cmath>

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/compare.hpp"
#include "ops/broadcast.hpp"
#include "ops/numbers.hpp"

namespace espalier::detail {
namespace {

/// Promotes the operands' dtypes. As in PyTorch, a scalar affects the result only if it is of a
/// higher category (boolean, integer, floating-point) than every tensor.
DType common_dtype(const ScalarOp& op, std::span<const Type* const> operands) {
  DType tensors = boolean, numbers = boolean;
  for (const Type* operand : operands.subspan(op.typing == Typing::select ? 1 : 0)) {
    DType& common = operand->role == Role::scalar ? numbers : tensors;
    common = promote(common, operand->dtype);
  }
  if (!is_floating(tensors) && (is_floating(numbers) || op.typing == Typing::floating))
    return float32;
  const bool counts =
      op.typing == Typing::numeric || op.typing == Typing::modular || op.typing == Typing::shift;
  return tensors == boolean && (numbers != boolean || counts) ? promote(int32, numbers) : tensors;
}

bool fits_int32(i64 value) { return value == static_cast<std::int32_t>(value); }

bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }

/// Whether `x` is already rounded to its dtype in registers, as it would be in memory.
bool is_rounded(Value x) {
  while (x && x->as<ir::Gather>() != nullptr) x = operand_of(*x, 0);
  return !x || x->as<ir::Input>() != nullptr ||
         (x->as<ir::Map>() != nullptr && x->as<ir::Map>()->rounds);
}

/// Rounds an operand of a comparison to the common dtype, as if it had been stored. This matches
/// PyTorch, and makes the result independent of which values are materialised.
void round_for_comparison(Arg& operand, DType common) {
  const DType dtype = is_half(common) ? common : operand.type.dtype;
  if (!is_half(dtype)) return;
  if (!operand.value) {
    operand.scalar.real = rounded_to_half(operand.scalar.real, dtype);
  } else if (operand.type.dtype != dtype || !is_rounded(operand.value)) {
    operand.value =
        ir::map(scalar_ops::copy, {float32, dtype, operand.value->size, {}, true}, operand.value);
  }
}

/// Rounds a scalar bound of `maximum`, `minimum` or `clamp`, whose gradients depend on a
/// comparison. A bound beyond the dtype's range is kept, because it still limits the float32 value
/// in a kernel.
void round_bound(Scalar& bound, DType dtype) {
  if (!is_half(dtype)) return;
  if (const float rounded = rounded_to_half(bound.real, dtype); std::isfinite(rounded))
    bound.real = rounded;
}

/// Whether `op` could return `number` itself if that is out of the dtype's range. Such a number is
/// harmless as a bound that no element reaches, and in arithmetic, which wraps.
bool can_select(const ScalarOp& op, i64 number) {
  const auto is = [&](const ScalarOp& other) { return op.id == other.id; };
  if (is(scalar_ops::maximum) || is(scalar_ops::clamp_min)) return number > 0;
  if (is(scalar_ops::minimum) || is(scalar_ops::clamp_max)) return number < 0;
  return op.typing == Typing::select;
}

Type result_type(const ScalarOp& op, std::span<const Type* const> operands) {
  const std::size_t conditions = op.typing == Typing::logical  ? operands.size()
                                 : op.typing == Typing::select ? 1
                                                               : 0;
  for (const Type* operand : operands.first(conditions)) {
    if (operand->dtype == boolean) continue;
    fail(op.name, op.typing == Typing::select ? "the condition" : "each operand",
         " must be boolean, but has the dtype ", operand->dtype);
  }
  for (const Type* operand : operands) {
    if ((op.typing != Typing::bitwise && op.typing != Typing::shift) ||
        !is_floating(operand->dtype))
      continue;
    fail(op.name, "each operand must be boolean or an integer, but one has the dtype ",
         operand->dtype);
  }
  Type result = broadcast_types(op.name, operands);
  result.dtype = op.typing == Typing::predicate ? boolean : common_dtype(op, operands);
  return result;
}

Value map_of(const ScalarOp& op, const Type& result, std::span<Arg* const> operands) {
  if (op.id == scalar_ops::bitwise_not.id && result.dtype == boolean)
    return map_of(scalar_ops::logical_not, result, operands);
  std::array<const Type*, kMaxScalarOperands> types{};
  std::size_t count = 0;
  for (const Arg* operand : operands) types[count++] = &operand->type;
  const bool compares = op.typing == Typing::predicate;
  DType compute = compares ? common_dtype(op, {types.data(), count}) : result.dtype;
  bool wide_number = false;
  for (Arg* operand : operands) {
    if (compares) round_for_comparison(*operand, compute);
    if (op.typing == Typing::same && !operand->value) round_bound(operand->scalar, compute);
    if (!is_floating(compute) && op.typing != Typing::modular && op.typing != Typing::bitwise)
      check_signed(op.name, operand->scalar);
    const i64 number = operand->scalar.integer;
    if (operand->value) {
      broadcast(*operand, result);
    } else if (can_select(op, number)) {
      check_fits(op.name, number, result.dtype);
    }
    wide_number |= !fits_int32(number);
  }
  if (wide_number && !is_floating(compute)) compute = int64;
  std::array<Source*, kMaxScalarOperands> sources{};
  std::ranges::copy(operands, sources.begin());
  return ir::map(op, {compute, result.dtype, result.shape.numel(), op.name}, sources);
}

}  // namespace

Type check_elementwise(const ScalarOp& op, std::initializer_list<const Type*> operands) {
  return result_type(op, {operands.begin(), operands.size()});
}

Value lower_elementwise(const ScalarOp& op, const Type& result,
                        std::initializer_list<Arg*> operands) {
  return map_of(op, result, {operands.begin(), operands.size()});
}

TermPtr apply_elementwise(const ScalarOp& op, std::span<Arg> operands) {
  std::array<const Type*, kMaxScalarOperands> types{};
  std::array<Arg*, kMaxScalarOperands> listed{};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    types[i] = &operands[i].type;
    listed[i] = &operands[i];
  }
  const Type result = result_type(op, {types.data(), operands.size()});
  return make_term(result, map_of(op, result, {listed.data(), operands.size()}));
}

}  // namespace espalier::detail

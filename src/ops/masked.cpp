// How masks pass through elementwise ops.
#include "espalier/ops/masked_tensor.hpp"

#include <vector>

#include "ops/broadcast.hpp"

namespace espalier::detail {
namespace {

/// Returns the operand's value, broadcast to `result`.
Value across(Arg operand, const Type& result) {
  broadcast(operand, result);
  return operand.value;
}

/// Returns the logical and of two masks. A null mask is true everywhere.
Value both_masks(Value a, Value b) {
  if (!a || !b || a == b) return a ? a : b;
  const i64 size = a->size;
  return ir::map(scalar_ops::logical_and, {boolean, boolean, size, "mask"}, std::move(a),
                 std::move(b));
}

Type with_dtype(Type type, DType dtype) {
  type.dtype = dtype;
  return type;
}

/// Where the result of `op` is present.
TermPtr joint_mask(const ScalarOp& op, const Type& result, std::span<const MaskedArg> operands) {
  std::array<Value, kMaxScalarOperands> masks;
  std::size_t count = 0;
  for (const MaskedArg& operand : operands) {
    if (const Term* own = operand.mask) masks[count] = across({own->type, own->value}, result);
    ++count;
  }
  // For `where`, only the operand that the condition selects has to be unmasked.
  if (op.typing == Typing::select && masks[1] != masks[2]) {
    const auto side = [](const Value& mask) { return mask ? Source(mask) : whole(1); };
    masks[1] = masks[2] =
        ir::map(scalar_ops::where, {boolean, boolean, result.shape.numel(), "mask"},
                across(operands.begin()->values, result), side(masks[1]), side(masks[2]));
  }
  return make_term(with_dtype(result, boolean),
                   both_masks(masks[0], both_masks(masks[1], both_masks(masks[2], masks[3]))));
}

}  // namespace

TermPtr mask_for(const Type& values, const Arg& mask) {
  constexpr std::string_view kOp = "masked";
  if (mask.type.dtype != boolean) fail(kOp, "the mask must be boolean, but is ", mask.type.dtype);
  const Type both = broadcast_types(kOp, std::array{&values, &mask.type});
  if (both.shape != values.shape || both.role != values.role) {
    fail(kOp, "the mask's shape ", mask.type.shape, " must broadcast to that of the values, ",
         values.shape);
  }
  if (values.coord_set == nullptr && both.coord_set != nullptr)
    fail(kOp, "the mask has items, but the values are dense: use its feats()");
  return make_term(with_dtype(values, boolean), across(mask, values));
}

TermPtr cleared(const MaskedArg& operand, const Term& mask) {
  const Type type = with_dtype(mask.type, operand.values.type.dtype);
  Value values = across(operand.values, type);
  if (operand.mask != nullptr && operand.mask->value == mask.value) return make_term(type, values);
  return make_term(type, ir::map(scalar_ops::where, {type.dtype, type.dtype, type.shape.numel()},
                                 mask.value, std::move(values), whole(0)));
}

// Operands with no mask are cleared too. Otherwise the gradient of w in w / x would add up 0 / 0
// from where x is absent.
std::pair<TermPtr, TermPtr> apply_masked(const ScalarOp& op, std::span<const MaskedArg> operands) {
  std::vector<Arg> plain, present;
  for (const MaskedArg& operand : operands) plain.push_back(operand.values);
  const TermPtr mask = joint_mask(op, apply_elementwise(op, plain)->type, operands);
  std::vector<TermPtr> terms;
  for (const MaskedArg& operand : operands) {
    if (operand.values.value) {
      const Term& term = *terms.emplace_back(cleared(operand, *mask));
      present.emplace_back(term.type, term.value);
    } else {
      present.push_back(operand.values);
    }
  }
  return {apply_elementwise(op, present), mask};
}

}  // namespace espalier::detail

#include "ops/rule.hpp"

namespace espalier::detail {
namespace {

void check_mark(const Rule& rule, const Type& operand) {
  if (operand.role != Role::per_row && operand.role != Role::per_batch) return;
  if (operand.role == rule.type.role) return;
  fail(rule.op, "the operand is marked ", operand.role == Role::per_row ? "per_row" : "per_batch",
       ", which this op would lose: mark its result instead");
}

Value lower(const Rule& rule, const std::vector<Value>& operands) {
  return tracked_as(
      rule.type.shape.numel() > 0 ? rule.lower(operands) : input(nullptr, rule.type.dtype, 0),
      operands);
}

}  // namespace

const Type& check_rule(const Rule& rule, std::initializer_list<const Type*> operands) {
  for (const Type* operand : operands) check_mark(rule, *operand);
  return rule.type;
}

Value lower_rule(const Rule& rule, std::initializer_list<const Arg*> operands) {
  std::vector<Value> values;
  for (const Arg* operand : operands) values.push_back(operand->value);
  return lower(rule, values);
}

TermPtr apply_rule(const RulePtr& rule, std::span<const Arg> operands) {
  std::vector<Value> values;
  for (const Arg& operand : operands) {
    check_mark(*rule, operand.type);
    values.push_back(operand.value);
  }
  return make_term(rule->type, lower(*rule, values));
}

RulePtr rule(std::string_view op, const Type& result, std::function<Value(Values)> lower) {
  if (result.shape.numel() > 0) check_width(op, result, row_width(result));
  SpacePtr space = result.space != nullptr ? result.space->shared_from_this() : nullptr;
  return std::make_shared<Rule>(Rule{op, result, std::move(space), std::move(lower)});
}

RulePtr retyped(std::string_view op, const Type& result) {
  return rule(op, result, [](Values x) { return x[0]; });
}

Type shaped(const Type& x, const Shape& shape) { return {shape, x.space, x.device, x.dtype}; }

Type dense_like(const Type& x, const Shape& shape) { return {shape, nullptr, x.device, x.dtype}; }

Type moved_to(const Type& x, const Space& space) {
  return {x.shape.with(0, space.layout().rows()), &space, x.device, x.dtype};
}

int axis_of(std::string_view op, const Shape& shape, i64 dim, int rank) {
  if (dim < -rank || dim >= rank) fail(op, "axis ", dim, " is out of range for the shape ", shape);
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

int axis_within_rows(std::string_view op, const Type& x, i64 dim) {
  const int axis = axis_of(op, x, dim);
  if (axis == 0 && x.space != nullptr)
    fail(op, "axis 0 is the items, and this op works within each row");
  return axis;
}

i64 entry_width(std::string_view op, const Type& x) {
  if (x.shape.rank() == 0) fail(op, "the input needs an axis of rows, but its shape is []");
  const i64 width = x.shape.slice(1).numel();
  check_width(op, x, width);
  return width;
}

const BufferPtr& mask_of(std::string_view op, const Evaluated& mask, const Type& x,
                         const Shape& shape) {
  const Type& type = mask.type();
  check_device(op, "the mask", type, x);
  if (type.dtype != boolean) fail(op, "the mask must be boolean, but is ", type.dtype);
  if (type.space != nullptr && x.space != nullptr) common_space(op, *x.space, *type.space);
  if (type.shape != shape)
    fail(op, "the mask must have the shape ", shape, ", but has ", type.shape);
  return buffer_of(mask.term());
}

RulePtr picked_rows(std::string_view op, const Type& x, const Type& result,
                    const RelationPtr& sources) {
  return rule(op, result, [=, width = entry_width(op, x), size = result.shape.numel()](Values in) {
    return take_rows(in[0], sources, size / width, width, op);
  });
}

}  // namespace espalier::detail

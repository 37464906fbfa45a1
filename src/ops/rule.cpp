#include "ops/rule.hpp"

#include <algorithm>

#include "core/recycler.hpp"

namespace espalier::detail {
namespace {

void check_mark(const Rule& rule, const Type& operand) {
  if (operand.role != Role::per_row && operand.role != Role::per_batch) return;
  if (operand.role == rule.type.role) return;
  fail(rule.op, "the operand is marked ", operand.role == Role::per_row ? "per_row" : "per_batch",
       ", which this op would lose: mark its result instead");
}

Value lower(const Rule& rule, std::span<const Arg* const> operands) {
  const bool empty = rule.type.shape.numel() == 0;
  Value result = empty ? ir::input(nullptr, rule.type.dtype, 0) : rule.lower({rule.type, operands});
  if (result->tracked || std::ranges::none_of(operands, ir::is_tracked, &Arg::value)) return result;
  std::vector<Value> values;
  for (const Arg* operand : operands) values.push_back(operand->value);
  return ir::tracked_as(std::move(result), values);
}

}  // namespace

const Type& check_rule(const Rule& rule, std::initializer_list<const Type*> operands) {
  for (const Type* operand : operands) check_mark(rule, *operand);
  return rule.type;
}

Value lower_rule(const Rule& rule, std::initializer_list<const Arg*> operands) {
  return lower(rule, {operands.begin(), operands.size()});
}

TermPtr apply_rule(const RulePtr& rule, std::span<const Arg> operands) {
  std::vector<const Arg*> listed;
  for (const Arg& operand : operands) {
    check_mark(*rule, operand.type);
    listed.push_back(&operand);
  }
  return make_term(rule->type, lower(*rule, listed));
}

RulePtr rule(std::string_view op, const Type& result, std::function<Value(Values)> lower) {
  if (result.shape.numel() > 0) check_width(op, result, row_width(result));
  CoordSetPtr coord_set =
      result.coord_set != nullptr ? result.coord_set->shared_from_this() : nullptr;
  return std::allocate_shared<Rule>(Recycler<Rule>(),
                                    Rule{op, result, std::move(coord_set), std::move(lower)});
}

RulePtr retyped(std::string_view op, const Type& result) {
  return rule(op, result, [](Values x) { return x[0]; });
}

Type shaped(const Type& x, const Shape& shape) { return {shape, x.coord_set, x.device, x.dtype}; }

Type dense_like(const Type& x, const Shape& shape) { return {shape, nullptr, x.device, x.dtype}; }

Type moved_to(const Type& x, const CoordSet& coord_set) {
  return {x.shape.with(0, coord_set.layout().rows()), &coord_set, x.device, x.dtype};
}

RulePtr picked_rows(std::string_view op, const Type& x, const Type& result,
                    const ir::RelationPtr& sources) {
  return rule(op, result, [=, width = entry_width(op, x), size = result.shape.numel()](Values in) {
    return take_rows(in[0], sources, size / width, width, op);
  });
}

}  // namespace espalier::detail

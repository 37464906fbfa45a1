// Building the rules that the ops' entries declare: an op's result type with its lowering.
#pragma once

#include <functional>
#include <span>

#include "espalier/expr/rule.hpp"
#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

/// What a lowering is given. Reading the types from here keeps its closure small enough to need no
/// allocation.
class Values {
 public:
  Values(const Type& result, std::span<const Arg* const> operands)
      : result_(&result), operands_(operands) {}

  /// An optional operand that was left out is null.
  const Value& operator[](std::size_t index) const { return operands_[index]->value; }
  const Arg& arg(std::size_t index) const { return *operands_[index]; }
  std::size_t size() const { return operands_.size(); }
  const Type& result() const { return *result_; }

 private:
  const Type* result_;
  std::span<const Arg* const> operands_;
};

struct Rule {
  std::string_view op;
  Type type;
  CoordSetPtr coord_set;
  /// Builds the result's IR. It is not called if the result has no elements.
  std::function<Value(Values)> lower;
};

RulePtr rule(std::string_view op, const Type& result, std::function<Value(Values)> lower);

/// Returns a rule that gives the operand's elements a new type, as a reshape does.
RulePtr retyped(std::string_view op, const Type& result);

/// Lowers a rule immediately, for ops that return a `Lazy` instead of a typed expression.
TermPtr apply_rule(const RulePtr& rule, std::span<const Arg> operands);

/// `x` with another shape.
Type shaped(const Type& x, const Shape& shape);
/// A dense type with the dtype and the device of `x`.
Type dense_like(const Type& x, const Shape& shape);
/// The type of `x`, but with the rows of another coordinate set.
Type moved_to(const Type& x, const CoordSet& coord_set);

/// Returns a rule that gathers the rows of `x` that `sources` picks into a value of type `result`.
RulePtr picked_rows(std::string_view op, const Type& x, const Type& result,
                    const ir::RelationPtr& sources);

}  // namespace espalier::detail

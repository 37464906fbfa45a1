// Making the rules of espalier/expr/rule.hpp.
#pragma once

#include <functional>
#include <span>

#include "espalier/expr/rule.hpp"
#include "ops/checks.hpp"
#include "ops/lowering.hpp"

namespace espalier::detail {

/// An operand that was left out is null.
using Values = std::span<const Value>;

struct Rule {
  std::string_view op;
  Type type;
  CoordSetPtr coord_set;
  /// It is not called for a result with no elements.
  std::function<Value(Values)> lower;
};

RulePtr rule(std::string_view op, const Type& result, std::function<Value(Values)> lower);

/// The operand's elements under another type.
RulePtr retyped(std::string_view op, const Type& result);

/// Applies a rule at once, for ops that give a `Lazy`.
TermPtr apply_rule(const RulePtr& rule, std::span<const Arg> operands);

/// `x` with another shape.
Type shaped(const Type& x, const Shape& shape);
/// A dense type with the dtype and the device of `x`.
Type dense_like(const Type& x, const Shape& shape);
/// Rows like those of `x`, on another space.
Type moved_to(const Type& x, const CoordSet& coord_set);

/// The rows of `x` that `sources` picks for a result of that type.
RulePtr picked_rows(std::string_view op, const Type& x, const Type& result,
                    const ir::RelationPtr& sources);

}  // namespace espalier::detail

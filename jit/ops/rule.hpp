// Making the rules of espalier/expr/rule.hpp.
#pragma once

#include <functional>
#include <span>

#include "espalier/expr/rule.hpp"
#include "ops/rules.hpp"

namespace espalier::detail {

/// An operand that was left out is null.
using Values = std::span<const Value>;

struct Rule {
  std::string_view op;
  Type type;
  SpacePtr space;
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
Type moved_to(const Type& x, const Space& space);

/// `dim` as an axis from 0 of a shape of `rank`.
int axis_of(std::string_view op, const Shape& shape, i64 dim, int rank);
inline int axis_of(std::string_view op, const Type& x, i64 dim) {
  return axis_of(op, x.shape, dim, x.shape.rank());
}

/// Likewise, but not the items.
int axis_within_rows(std::string_view op, const Type& x, i64 dim);

/// The elements in each entry of axis 0.
i64 entry_width(std::string_view op, const Type& x);

/// The buffer of a boolean operand of `shape`. If it has rows, they must be those of `x`.
const BufferPtr& mask_of(std::string_view op, const Evaluated& mask, const Type& x,
                         const Shape& shape);

/// The rows of `x` that `sources` picks for a result of that type.
RulePtr picked_rows(std::string_view op, const Type& x, const Type& result,
                    const RelationPtr& sources);

}  // namespace espalier::detail

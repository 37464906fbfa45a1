// Comparisons, logic and selection.
#pragma once

#include "espalier/ops/elementwise.hpp"

namespace espalier {

// clang-format off
ESPALIER_DETAIL_OPERATOR(equal, ==, predicate, "", primitive::comparison("==")(x, y))
ESPALIER_DETAIL_OPERATOR(not_equal, !=, predicate, "", primitive::comparison("!=")(x, y))
ESPALIER_DETAIL_OPERATOR(less, <, predicate, "", primitive::comparison("<")(x, y))
ESPALIER_DETAIL_OPERATOR(less_equal, <=, predicate, "", primitive::comparison("<=")(x, y))
ESPALIER_DETAIL_OPERATOR(greater, >, predicate, "", primitive::comparison(">")(x, y))
ESPALIER_DETAIL_OPERATOR(greater_equal, >=, predicate, "", primitive::comparison(">=")(x, y))

ESPALIER_DETAIL_UNARY(isnan, predicate, "Whether `x` is NaN.", x != x)
ESPALIER_DETAIL_UNARY(isfinite, predicate, "Whether `x` is neither NaN nor infinite.", x - x == 0)

ESPALIER_DETAIL_OPERATOR(logical_and, &, logical, "`x && y` is the same.", primitive::logic("&")(x, y))
ESPALIER_DETAIL_OPERATOR(logical_or, |, logical, "`x || y` is the same.", primitive::logic("|")(x, y))
ESPALIER_DETAIL_OPERATOR(logical_xor, ^, logical, "", primitive::logic("^")(x, y))
ESPALIER_DETAIL_UNARY(logical_not, logical, "Also spelled `!x` and `~x`.", x == 0)
ESPALIER_DETAIL_COMPOUND(&=, &)
ESPALIER_DETAIL_COMPOUND(|=, |)
ESPALIER_DETAIL_COMPOUND(^=, ^)

// These are elementwise too, so both sides are always computed.
ESPALIER_DETAIL_BINARY_FUNCTION(operator&&, logical_and)
ESPALIER_DETAIL_BINARY_FUNCTION(operator||, logical_or)
ESPALIER_DETAIL_UNARY_FUNCTION(operator!, logical_not)
ESPALIER_DETAIL_UNARY_FUNCTION(operator~, logical_not)

ESPALIER_DETAIL_SCALAR_OP(where, 3, select, primitive::select(x, y, z), 0, x != 0, x == 0)
ESPALIER_DETAIL_LIST_OP("where",
                        "`x` where the boolean `condition` holds, and otherwise `y`. A NaN on the "
                        "side not taken does not leak.",
                        "like(x)", {{"condition", "tensor"}, {"x", "tensor"}, {"y", "tensor"}},
                        __FILE__, &detail::scalar_ops::where)
// clang-format on

template <detail::TensorOperand Condition, detail::TensorOrNumber X, detail::TensorOrNumber Y>
auto where(Condition&& condition, X&& x, Y&& y) {
  return detail::apply_scalar_op<op::where>(std::forward<Condition>(condition), std::forward<X>(x),
                                            std::forward<Y>(y));
}

template <detail::IsFormula Condition, detail::OperandOrNumber X, detail::OperandOrNumber Y>
constexpr Formula where(Condition condition, X x, Y y) {
  return detail::make_formula<detail::where_formula>(condition, x, y);
}

}  // namespace espalier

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

ESPALIER_DETAIL_BINARY(logical_and, logical, "Also spelled `x && y`.", primitive::logic("&")(x, y))
ESPALIER_DETAIL_BINARY(logical_or, logical, "Also spelled `x || y`.", primitive::logic("|")(x, y))
ESPALIER_DETAIL_BINARY(logical_xor, logical, "Whether exactly one holds.", primitive::logic("^")(x, y))
ESPALIER_DETAIL_UNARY(logical_not, logical, "Also spelled `!x`.", x == 0)

// On booleans, and in a `scalar_op`, these four are the logical ops.
ESPALIER_DETAIL_BINARY(bitwise_and, bitwise, "Also spelled `x & y`.", primitive::infix("&")(x, y), 0, 0)
ESPALIER_DETAIL_BINARY(bitwise_or, bitwise, "Also spelled `x | y`.", primitive::infix("|")(x, y), 0, 0)
ESPALIER_DETAIL_BINARY(bitwise_xor, bitwise, "Also spelled `x ^ y`.", primitive::infix("^")(x, y), 0, 0)
ESPALIER_DETAIL_UNARY(bitwise_not, bitwise, "Also spelled `~x`.", primitive::complement(x), 0)
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator&, bitwise_and)
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator|, bitwise_or)
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator^, bitwise_xor)
ESPALIER_DETAIL_UNARY_ON_TENSORS(operator~, bitwise_not)
ESPALIER_DETAIL_BINARY_ON_FORMULAS(operator&, logical_and)
ESPALIER_DETAIL_BINARY_ON_FORMULAS(operator|, logical_or)
ESPALIER_DETAIL_BINARY_ON_FORMULAS(operator^, logical_xor)
ESPALIER_DETAIL_UNARY_ON_FORMULAS(operator~, logical_not)

ESPALIER_DETAIL_BINARY(bitwise_left_shift, shift, "Also spelled `x << y`.",
                       primitive::call("shifted_left", 3)(x, y), 0, 0)
ESPALIER_DETAIL_BINARY(bitwise_right_shift, shift, "Also spelled `x >> y`. It keeps the sign.",
                       primitive::call("shifted_right", 3)(x, y), 0, 0)
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator<<, bitwise_left_shift)
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator>>, bitwise_right_shift)
ESPALIER_DETAIL_COMPOUND(<<=, <<)
ESPALIER_DETAIL_COMPOUND(>>=, >>)
ESPALIER_DETAIL_COMPOUND(&=, &)
ESPALIER_DETAIL_COMPOUND(|=, |)
ESPALIER_DETAIL_COMPOUND(^=, ^)

// These are elementwise too, so both sides are always computed.
ESPALIER_DETAIL_BINARY_FUNCTION(operator&&, logical_and)
ESPALIER_DETAIL_BINARY_FUNCTION(operator||, logical_or)
ESPALIER_DETAIL_UNARY_FUNCTION(operator!, logical_not)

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

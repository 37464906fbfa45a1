// Comparisons, logic, bitwise ops and selection.
//
// Comparisons return boolean tensors. The `logical_` ops throw unless their operands are boolean.
// The `bitwise_` ops take integers or booleans, except for the shifts, which take only integers.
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

ESPALIER_DETAIL_UNARY(isnan, predicate, "Returns true for each element that is NaN.", x != x)
ESPALIER_DETAIL_UNARY(isfinite, predicate,
                      "Returns true for each element that is neither NaN nor infinite.", x - x == 0)

ESPALIER_DETAIL_BINARY(logical_and, logical, "Returns true where both `x` and `y` are true.",
                       primitive::logic("&")(x, y))
ESPALIER_DETAIL_BINARY(logical_or, logical, "Returns true where `x` or `y` is true.",
                       primitive::logic("|")(x, y))
ESPALIER_DETAIL_BINARY(logical_xor, logical,
                       "Returns true where exactly one of `x` and `y` is true.",
                       primitive::logic("^")(x, y))
ESPALIER_DETAIL_UNARY(logical_not, logical, "Returns true where `x` is false.", x == 0)

// On booleans, and in a `scalar_op`, these four are the logical ops.
ESPALIER_DETAIL_BINARY(bitwise_and, bitwise, "Computes the bitwise AND, `x & y`.",
                       primitive::infix("&")(x, y), 0, 0)
ESPALIER_DETAIL_BINARY(bitwise_or, bitwise, "Computes the bitwise OR, `x | y`.",
                       primitive::infix("|")(x, y), 0, 0)
ESPALIER_DETAIL_BINARY(bitwise_xor, bitwise, "Computes the bitwise XOR, `x ^ y`.",
                       primitive::infix("^")(x, y), 0, 0)
ESPALIER_DETAIL_UNARY(bitwise_not, bitwise, "Inverts each bit, as `~x` does.",
                      primitive::complement(x), 0)
/// `&`, `|`, `^` and `~` are `bitwise_and`, `bitwise_or`, `bitwise_xor` and `bitwise_not`.
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator&, bitwise_and)
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator|, bitwise_or)
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator^, bitwise_xor)
ESPALIER_DETAIL_UNARY_ON_TENSORS(operator~, bitwise_not)
ESPALIER_DETAIL_BINARY_ON_FORMULAS(operator&, logical_and)
ESPALIER_DETAIL_BINARY_ON_FORMULAS(operator|, logical_or)
ESPALIER_DETAIL_BINARY_ON_FORMULAS(operator^, logical_xor)
ESPALIER_DETAIL_UNARY_ON_FORMULAS(operator~, logical_not)

ESPALIER_DETAIL_BINARY(bitwise_left_shift, shift, "Shifts `x` left by `y` bits, as `x << y` does.",
                       primitive::call("shifted_left", 3)(x, y), 0, 0)
ESPALIER_DETAIL_BINARY(bitwise_right_shift, shift,
                       "Shifts `x` right by `y` bits, as `x >> y` does. A negative integer stays "
                       "negative.", primitive::call("shifted_right", 3)(x, y), 0, 0)
/// `<<` and `>>` are `bitwise_left_shift` and `bitwise_right_shift`.
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator<<, bitwise_left_shift)
ESPALIER_DETAIL_BINARY_ON_TENSORS(operator>>, bitwise_right_shift)
/// `x <<= y` rebinds `x` to `x << y`, and likewise `>>=`, `&=`, `|=` and `^=`.
ESPALIER_DETAIL_COMPOUND(<<=, <<)
ESPALIER_DETAIL_COMPOUND(>>=, >>)
ESPALIER_DETAIL_COMPOUND(&=, &)
ESPALIER_DETAIL_COMPOUND(|=, |)
ESPALIER_DETAIL_COMPOUND(^=, ^)

/// `&&`, `||` and `!` are `logical_and`, `logical_or` and `logical_not`. They are elementwise, so
/// they do not short-circuit: both sides are always computed.
ESPALIER_DETAIL_BINARY_FUNCTION(operator&&, logical_and)
ESPALIER_DETAIL_BINARY_FUNCTION(operator||, logical_or)
ESPALIER_DETAIL_UNARY_FUNCTION(operator!, logical_not)

ESPALIER_DETAIL_SCALAR_OP(where, 3, select, primitive::select(x, y, z), 0, x != 0, x == 0)
ESPALIER_DETAIL_LIST_OP("where",
                        "Selects `x` where `condition` is true, and `y` elsewhere. Either may be "
                        "a number. A NaN on the side that is not selected does not reach the "
                        "result. Throws unless `condition` is boolean.",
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

// What turns a scalar formula into an op: one shape rule and one lowering for them all.
#pragma once

#include <initializer_list>
#include <span>
#include <utility>

#include "espalier/core/formula.hpp"
#include "espalier/core/scalar_op.hpp"
#include "espalier/expr/expr.hpp"

namespace espalier::detail {

Type check_elementwise(const ScalarOp& op, std::initializer_list<const Type*> operands);
Value lower_elementwise(const ScalarOp& op, const Type& result,
                        std::initializer_list<Arg*> operands);

/// Checks and lowers at once, for operands whose types have been erased.
TermPtr apply_elementwise(const ScalarOp& op, std::span<Arg> operands);

/// The base of the tags of elementwise ops. It is itself the tag of one that is chosen at run time.
struct Elementwise {
  static constexpr Fusing kFusing = Fusing::rowwise;
  const ScalarOp* op;

  std::string_view name() const { return op->name; }
  template <class... Types>
  Type check(const Types&... operands) const {
    return check_elementwise(*op, {&operands...});
  }
  template <class... Args>
  Value lower(const Type& result, Args&&... operands) const {
    return lower_elementwise(*op, result, {&operands...});
  }
};

/// Elementwise functions take tensors, and inside a `scalar_op` they take formulas.
template <class T>
concept ElementwiseOperand = TensorOperand<T> || IsFormula<T>;

template <class T>
concept OperandOrNumber = ElementwiseOperand<T> || std::is_arithmetic_v<Bare<T>>;

template <class... Ts>
concept Operands = (TensorOrNumber<Ts> && ...) && (TensorOperand<Ts> || ...);

/// Functions take these by value, so that a lambda can use a local constant without capturing it.
template <class... Ts>
concept FormulaOperands = (IsFormula<Ts> || ...) && (OperandOrNumber<Ts> && ...);

/// In masked_tensor.hpp.
template <class... Ts>
auto masked_elementwise(const ScalarOp& op, const Ts&... operands);

template <class Op = Elementwise, class... Ts>
auto elementwise(const ScalarOp& op, Ts&&... operands) {
  if constexpr ((MaskedExpression<Ts> || ...)) {
    return masked_elementwise(op, operands...);
  } else {
    return make_expr(Op{{&op}}, std::forward<Ts>(operands)...);
  }
}

/// Gives a formula of formulas, and an expression of tensors.
template <class Op, class... Ts>
constexpr auto apply_scalar_op(Ts&&... operands) {
  if constexpr ((IsFormula<Ts> || ...)) {
    return make_formula<typename Op::Definition>(operands...);
  } else {
    return elementwise<Op>(Op::compiled(), std::forward<Ts>(operands)...);
  }
}

}  // namespace espalier::detail

// clang-format off

/// The tag `op::NAME`, for the definition `detail::NAME_formula`.
#define ESPALIER_DETAIL_SCALAR_TAG(name)                                              \
  namespace op {                                                                      \
  struct name : detail::Elementwise {                                                 \
    using Definition = detail::name##_formula;                                        \
    static constexpr const char* kName = #name;                                       \
    static const detail::ScalarOp& compiled() { return detail::scalar_ops::name; }    \
  };                                                                                  \
  }                                                                                   \
  ESPALIER_DETAIL_BIND_FORMULA(name)

/// Defines a scalar op with no function. Last come its formula and, if the formula should not be
/// differentiated as it stands, the partial derivative by each operand.
#define ESPALIER_DETAIL_SCALAR_OP(name, arity, typing, ...) \
  ESPALIER_DETAIL_FORMULA(name, arity, __VA_ARGS__)         \
  namespace detail::scalar_ops {                            \
  extern const ScalarOp& name;                              \
  }                                                         \
  ESPALIER_DETAIL_SCALAR_TAG(name)                          \
  ESPALIER_DETAIL_COMPILE_FORMULA(name, typing)

/// These make `function(x)` apply the op `name`.
#define ESPALIER_DETAIL_UNARY_ON_TENSORS(function, name)                    \
  auto function(detail::TensorOperand auto&& x) {                           \
    return detail::apply_scalar_op<op::name>(std::forward<decltype(x)>(x)); \
  }
#define ESPALIER_DETAIL_UNARY_ON_FORMULAS(function, name)   \
  constexpr Formula function(detail::IsFormula auto x) {    \
    return detail::make_formula<detail::name##_formula>(x); \
  }
#define ESPALIER_DETAIL_UNARY_FUNCTION(function, name) \
  ESPALIER_DETAIL_UNARY_ON_TENSORS(function, name) ESPALIER_DETAIL_UNARY_ON_FORMULAS(function, name)

/// These make `function(x, y)` apply the op `name`. Either operand may be a number.
#define ESPALIER_DETAIL_BINARY_ON_TENSORS(function, name)                             \
  template <class X, class Y>                                                         \
  requires detail::Operands<X, Y>                                                     \
  auto function(X&& x, Y&& y) {                                                       \
    return detail::apply_scalar_op<op::name>(std::forward<X>(x), std::forward<Y>(y)); \
  }
#define ESPALIER_DETAIL_BINARY_ON_FORMULAS(function, name)     \
  template <class X, class Y>                                  \
  requires detail::FormulaOperands<X, Y>                       \
  constexpr Formula function(X x, Y y) {                       \
    return detail::make_formula<detail::name##_formula>(x, y); \
  }
#define ESPALIER_DETAIL_BINARY_FUNCTION(function, name) \
  ESPALIER_DETAIL_BINARY_ON_TENSORS(function, name) ESPALIER_DETAIL_BINARY_ON_FORMULAS(function, name)

/// Lists an elementwise function of `x`, and of the further `OpArgument`s.
#define ESPALIER_DETAIL_LIST_SCALAR_OP(name, doc, ...) \
  ESPALIER_DETAIL_LIST_OP(#name, doc, "like(x)", {{"x", "tensor"}, __VA_ARGS__}, __FILE__, &detail::scalar_ops::name)

/// The entries of the ops `name(x)` and `name(x, y)`.
#define ESPALIER_DETAIL_UNARY(name, typing, doc, ...)      \
  ESPALIER_DETAIL_SCALAR_OP(name, 1, typing, __VA_ARGS__)  \
  ESPALIER_DETAIL_UNARY_FUNCTION(name, name)               \
  ESPALIER_DETAIL_LIST_SCALAR_OP(name, doc)
#define ESPALIER_DETAIL_BINARY(name, typing, doc, ...)     \
  ESPALIER_DETAIL_SCALAR_OP(name, 2, typing, __VA_ARGS__)  \
  ESPALIER_DETAIL_BINARY_FUNCTION(name, name)              \
  ESPALIER_DETAIL_LIST_SCALAR_OP(name, doc, {"y", "tensor"})

/// The entry of a binary op that also has an operator.
#define ESPALIER_DETAIL_OPERATOR(name, symbol, typing, doc, ...)                            \
  ESPALIER_DETAIL_BINARY(name, typing, "The operator `x " #symbol " y`. " doc, __VA_ARGS__) \
  ESPALIER_DETAIL_BINARY_FUNCTION(operator symbol, name)

/// `x += y` is `x = x + y`: it rebinds `x`, and other tensors that shared its memory are unchanged.
#define ESPALIER_DETAIL_COMPOUND(assignment, symbol)           \
  template <detail::TensorOperand X, detail::TensorOrNumber Y> \
  X& operator assignment(X& x, Y&& y) {                        \
    return x = x symbol std::forward<Y>(y);                    \
  }                                                            \
  template <detail::IsFormula X, detail::OperandOrNumber Y>    \
  constexpr X& operator assignment(X& x, Y y) {                \
    return x = x symbol y;                                     \
  }

// clang-format on

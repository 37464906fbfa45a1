// Elementwise ops whose formulas are strings, for when they are known only at run time. Otherwise
// prefer `scalar_op`.
#pragma once

#include <array>
#include <string_view>

#include "espalier/ops/elementwise.hpp"

namespace espalier {
namespace detail {

/// Lives as long as the process, as compiled kernels do.
const ScalarOp& custom_op(std::string_view name, int arity, std::string_view body,
                          const std::string_view* partials);

}  // namespace detail

/// An op of one to three operands that fuses and broadcasts like a built-in one, on any device:
///
///     const es::CustomOp<2> hypot("hypot", "sqrt(x * x + y * y)");
///     es::SparseTensor length = 2.f * hypot(a, b);
///
/// `body` is C++ in the floats `x`, `y` and `z`: an expression, or statements that `return`. A path
/// that does not return gives NaN. It is compiled into kernels, so it must be trusted. If it does
/// not compile, evaluation throws a `CompileError`. `partials` are such code too: the derivative by
/// each operand. A backward pass that needs one that is missing throws.
template <int Arity>
class CustomOp {
  static_assert(Arity >= 1 && Arity <= 3, "a CustomOp takes one, two or three operands");

 public:
  CustomOp(std::string_view name, std::string_view body,
           const std::array<std::string_view, Arity>& partials = {})
      : op_(&detail::custom_op(name, Arity, body, partials.data())) {}

  template <class... Ts>
  requires detail::Operands<Ts...>
  auto operator()(Ts&&... operands) const {
    static_assert(sizeof...(Ts) == Arity, "a CustomOp<N> takes N operands");
    return detail::elementwise(*op_, std::forward<Ts>(operands)...);
  }

 private:
  const detail::ScalarOp* op_;
};

}  // namespace espalier

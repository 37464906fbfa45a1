// Elementwise ops of a user's own, written as C++ lambdas.
#pragma once

#include <string_view>

#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"

namespace espalier {
namespace detail {

/// A copy of `op` under that name, with an id of its own. It lives as long as the process.
const ScalarOp& user_op(std::string_view name, const ScalarOp& op);

template <class Definition>
struct UserOpTag : Elementwise {};

template <class Definition>
class UserOp {
 public:
  constexpr explicit UserOp(std::string_view name) : name_(name) {}

  template <class... Ts>
  requires Operands<Ts...>
  constexpr auto operator()(Ts&&... operands) const {
    static_assert(sizeof...(Ts) == Definition::kArity,
                  "a scalar_op takes as many operands as its lambda does");
    if constexpr (sizeof...(Ts) != Definition::kArity) {
      return;
    } else if constexpr ((IsFormula<Ts> || ...)) {
      return make_formula(Definition(), operands...);
    } else {
      return elementwise<UserOpTag<Definition>>(user_op(name_, kCompiled),
                                                std::forward<Ts>(operands)...);
    }
  }

 private:
  static constexpr ScalarOp kCompiled = compile_formula<Definition>({}, Typing::floating);

  std::string_view name_;
};

}  // namespace detail

/// An op that fuses, broadcasts and has a gradient like the built-in ones, on both back ends:
///
///     constexpr auto mish =
///         es::scalar_op("mish", [](auto x) { return x * es::tanh(es::softplus(x)); });
///
/// The lambda takes one to four `auto` operands, and computes in float32. It may use numbers,
/// arithmetic, comparisons, `es::where`, the built-in elementwise functions and other scalar ops. A
/// second lambda may give the derivative, or a `std::tuple` of those by each operand, where that is
/// more accurate than the formula's own. `name` must outlive the op, as a string literal does.
template <class Lambda, class... Derivatives>
requires(sizeof...(Derivatives) <= 1) constexpr auto scalar_op(std::string_view name, Lambda,
                                                               Derivatives...) {
  constexpr bool kStateless = std::is_default_constructible_v<Lambda> &&
                              (std::is_default_constructible_v<Derivatives> && ...);
  static_assert(kStateless, "a scalar_op's lambda captures nothing: pass the value as an operand");
  constexpr bool kTakesOperands = detail::lambda_arity<Lambda>() > 0;
  static_assert(kTakesOperands, "a scalar_op's lambda takes one to four auto operands");
  using Definition =
      std::conditional_t<kStateless && kTakesOperands,
                         detail::LambdaDefinition<Lambda, Derivatives...>, detail::copy_formula>;
  return detail::UserOp<Definition>(name);
}

}  // namespace espalier

// Your own elementwise ops, written as C++ lambdas.
#pragma once

#include <string_view>

#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"

namespace espalier {
namespace detail {

/// A copy of `op` under that name, with an id of its own. It lives as long as the process.
const ScalarOp& user_op(std::string_view name, const ScalarOp& op);

/// Stands in for a definition that has a mistake.
struct Refused : copy_formula {};

template <class Definition>
struct UserOpTag : Elementwise {};

template <class Definition>
class UserOp {
 public:
  constexpr explicit UserOp(std::string_view name) : name_(name) {}

  template <class... Ts>
  requires Operands<Ts...>
  auto operator()(Ts&&... operands) const {
    if constexpr (takes<sizeof...(Ts)>()) {
      return elementwise<UserOpTag<Definition>>(user_op(name_, kCompiled),
                                                std::forward<Ts>(operands)...);
    }
  }

  template <class... Ts>
  requires FormulaOperands<Ts...>
  constexpr auto operator()(Ts... operands) const {
    if constexpr (takes<sizeof...(Ts)>()) return make_formula<Definition>(operands...);
  }

 private:
  template <int Count>
  static constexpr bool takes() {
    static_assert(Count == Definition::kArity || std::is_same_v<Definition, Refused>,
                  "a scalar_op takes as many operands as its lambda does");
    return Count == Definition::kArity;
  }

  static constexpr ScalarOp kCompiled = compile_formula<Definition>({}, Typing::floating);

  std::string_view name_;
};

/// What a lambda returns for `Arity` operands.
template <class Lambda, int Arity, class... Operands>
struct Returned : Returned<Lambda, Arity - 1, Formula, Operands...> {};
template <class Lambda, class... Operands>
struct Returned<Lambda, 0, Operands...> {
  using type = decltype(std::declval<const Lambda&>()(std::declval<Operands&>()...));
};

template <class T>
inline constexpr bool kIsValue = std::is_arithmetic_v<T> || IsFormula<T>;
template <class T>
inline constexpr int kValueCount = kIsValue<T> ? 1 : 0;
template <class... Ts>
inline constexpr int kValueCount<std::tuple<Ts...>> = sizeof...(Ts);

/// Each check is made only if those before it pass, so that one mistake gives one error.
template <class Lambda, class... Derivatives>
constexpr bool check_scalar_op() {
  constexpr int kArity = lambda_arity<Lambda>();
  if constexpr (!std::is_default_constructible_v<Lambda> ||
                !(std::is_default_constructible_v<Derivatives> && ...)) {
    static_assert(kNever<Lambda>,
                  "a scalar_op's lambda captures nothing, not even by [=] or [&]: "
                  "make the value constexpr, or pass it as an operand");
  } else if constexpr (kArity == 0 || ((lambda_arity<Derivatives>() != kArity) || ...)) {
    static_assert(kNever<Lambda>,
                  "a scalar_op's lambdas must take one to four auto operands, and "
                  "must compile for them");
  } else if constexpr (!kIsValue<typename Returned<Lambda, kArity>::type>) {
    static_assert(kNever<Lambda>, "a scalar_op's lambda must return one value");
  } else if constexpr (((kValueCount<typename Returned<Derivatives, kArity>::type> != kArity) ||
                        ...)) {
    static_assert(kNever<Lambda>,
                  "a scalar_op's second lambda must return one derivative for each "
                  "operand, in a std::tuple if there are several");
  } else if constexpr (!requires {
                         typename std::bool_constant<
                             write_formula<LambdaDefinition<Lambda, Derivatives...>, 0, 0>()
                                 .overflowed>;
                       }) {
    static_assert(kNever<Lambda>,
                  "a scalar_op's lambda runs at compile time, so its constants and "
                  "the functions that it calls must be constexpr");
  } else {
    return true;
  }
  return false;
}

}  // namespace detail

/// Defines an op that fuses, broadcasts and is differentiated like a built-in one, on any device:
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
  using Definition =
      std::conditional_t<detail::check_scalar_op<Lambda, Derivatives...>(),
                         detail::LambdaDefinition<Lambda, Derivatives...>, detail::Refused>;
  return detail::UserOp<Definition>(name);
}

}  // namespace espalier

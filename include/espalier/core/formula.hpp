// Scalar formulas as expression templates.
//
// A scalar op is defined by a C++ function of its operands, such as `x * sigmoid(x)`. Calling that
// function on placeholders gives a typed tree, a `Formula`, from which core/formula_compiler.hpp
// derives the kernel text, the cost and the derivatives at compile time.
//
// A *definition* is a type with `kArity`, a static `formula(x, ...)`, and perhaps a static
// `derivatives(x, ...)`, which returns a tuple with the partial derivative by each operand. Without
// that, the formula itself is differentiated. Formulas bottom out in `Primitive`s, which are the
// operators and the functions that kernels have.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace espalier {

/// An operand of a `scalar_op`'s lambda, or anything that is computed from those. Hold one as
/// `auto`.
template <class Op, class... Args>
struct Formula {
  using EspalierDetailFormula = Op;

  Op op;
  std::tuple<Args...> args;

  constexpr explicit operator bool() const {
    static_assert(!sizeof(Op*),
                  "a scalar_op cannot branch on its operands: use es::where(c, a, b)");
    return false;
  }
  constexpr operator double() const {
    static_assert(!sizeof(Op*),
                  "a scalar_op's operands are not numbers: hold them as auto, and call "
                  "Espalier's functions, such as es::exp in place of std::exp");
    return 0;
  }
};

namespace detail {

template <class T>
concept IsFormula = requires {
  typename std::remove_cvref_t<T>::EspalierDetailFormula;
};

/// The leaves of a formula.
struct Placeholder {
  int index;
};
struct Literal {
  double real;
  std::int64_t integer;
  bool is_integer;
};

/// A *condition* is the result of a comparison. On the CPU it is a mask and not a number, so the
/// compiler converts wherever one is used as the other.
struct Primitive {
  enum class Notation : std::uint8_t { call, prefix, infix, comparison, logic, select };

  Notation notation;
  std::string_view spelling;
  int cost;
  bool has_half_version = false;

  template <class... Args>
  constexpr auto operator()(const Args&... args) const;

  constexpr bool takes_condition(int index) const {
    return notation == Notation::logic || (notation == Notation::select && index == 0);
  }
  constexpr bool gives_condition() const {
    return notation == Notation::comparison || notation == Notation::logic;
  }
  constexpr bool operator==(const Primitive&) const = default;
};

namespace primitive {

/// A function of jit/kernels/*/math.*, which needs a version for each target.
constexpr Primitive call(std::string_view name, int cost) {
  return {Primitive::Notation::call, name, cost};
}
/// One that `HalfMath` also has.
constexpr Primitive half_call(std::string_view name, int cost) {
  return {Primitive::Notation::call, name, cost, true};
}
constexpr Primitive infix(std::string_view symbol, int cost = 1) {
  return {Primitive::Notation::infix, symbol, cost};
}
/// It costs nothing, because the selection that follows it is counted.
constexpr Primitive comparison(std::string_view symbol) {
  return {Primitive::Notation::comparison, symbol, 0};
}
constexpr Primitive logic(std::string_view symbol) {
  return {Primitive::Notation::logic, symbol, 0};
}
inline constexpr Primitive negate{Primitive::Notation::prefix, "-", 1};
inline constexpr Primitive select{Primitive::Notation::select, "?", 1};

}  // namespace primitive

/// A formula as it is, or a number as a `Literal`.
template <class T>
constexpr auto as_formula(const T& operand) {
  if constexpr (IsFormula<T>) {
    return operand;
  } else if constexpr (std::is_integral_v<T>) {
    return Formula<Literal>{{double(operand), std::int64_t(operand), true}, {}};
  } else if constexpr (std::is_floating_point_v<T>) {
    return Formula<Literal>{{double(operand), 0, false}, {}};
  } else {
    static_assert(!sizeof(T*), "a scalar_op computes only with its own operands and with numbers");
    return Formula<Literal>{};
  }
}

/// `op` is a `Primitive` or a definition.
template <class Op, class... Args>
constexpr auto make_formula(const Op& op, const Args&... args) {
  return Formula<Op, decltype(as_formula(args))...>{op, {as_formula(args)...}};
}

template <class... Args>
constexpr auto Primitive::operator()(const Args&... args) const {
  return make_formula(*this, args...);
}

}  // namespace detail
}  // namespace espalier

// clang-format off
#define ESPALIER_DETAIL_OPERANDS_1 [[maybe_unused]] auto x
#define ESPALIER_DETAIL_OPERANDS_2 ESPALIER_DETAIL_OPERANDS_1, [[maybe_unused]] auto y
#define ESPALIER_DETAIL_OPERANDS_3 ESPALIER_DETAIL_OPERANDS_2, [[maybe_unused]] auto z

/// Defines `detail::NAME_formula`, from a formula in `x`, `y` and `z` and perhaps its derivatives.
#define ESPALIER_DETAIL_FORMULA(name, arity, body, ...)                                 \
  namespace detail {                                                                    \
  struct name##_formula {                                                               \
    static constexpr int kArity = arity;                                                \
    static constexpr auto formula(ESPALIER_DETAIL_OPERANDS_##arity) { return body; }    \
    __VA_OPT__(static constexpr auto derivatives(ESPALIER_DETAIL_OPERANDS_##arity) {    \
      return ::std::make_tuple(__VA_ARGS__);                                            \
    })                                                                                  \
  };                                                                                    \
  }
// clang-format on

namespace espalier {

ESPALIER_DETAIL_FORMULA(copy, 1, x)
ESPALIER_DETAIL_FORMULA(add, 2, primitive::infix("+")(x, y), 1, 1)
ESPALIER_DETAIL_FORMULA(sub, 2, primitive::infix("-")(x, y), 1, -1)
ESPALIER_DETAIL_FORMULA(mul, 2, primitive::infix("*")(x, y), y, x)

}  // namespace espalier

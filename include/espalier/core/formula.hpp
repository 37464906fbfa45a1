// The values that a `scalar_op`'s lambda computes with, at compile time.

// A scalar op is defined by a C++ function of its operands, such as `x * sigmoid(x)`. Calling that
// function on placeholders, in a constant expression, builds its expression graph. From the graph,
// core/formula_compiler.hpp derives the kernel text, the cost and the derivatives.
//
// Unlike a statement's tree, the graph is a constexpr value and not a type. A typed tree doubles
// with each reuse of a subexpression, so that eight Newton steps exceed the compiler's limits. With
// one type for all values, a formula may also assign to its variables and have loops.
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
namespace detail {
class FormulaListing;
}

/// It is a template so that its conversions fail only when they are used.
template <class Listing>
struct BasicFormula {
  Listing* listing;
  /// The step that computes it, and the node through which it is differentiated.
  int step, node;

  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr BasicFormula& operator=(T number) { return *this = listing->operand(number); }

  constexpr explicit operator bool() const {
    static_assert(!sizeof(Listing*),
                  "a scalar_op cannot branch on its operands: use es::where(c, a, b)");
    return false;
  }
  constexpr operator double() const {
    static_assert(!sizeof(Listing*),
                  "a scalar_op's operands are not numbers: hold them as auto, and call "
                  "Espalier's functions, such as es::exp in place of std::exp");
    return 1;
  }
};

/// The type of the operands of a `scalar_op`'s lambda, and of anything that is computed from them.
/// It is not a number, so use `es::where` instead of `if`, and `es::exp` instead of `std::exp`.
using Formula = BasicFormula<detail::FormulaListing>;

namespace detail {

template <class T>
concept IsFormula = std::is_same_v<std::remove_cvref_t<T>, Formula>;

/// A *condition* is the result of a comparison. On the CPU it is a mask and not a number, so the
/// compiler converts wherever one is used as the other.
struct Primitive {
  enum class Notation : std::uint8_t { call, prefix, infix, comparison, logic, select };

  Notation notation;
  std::string_view spelling;
  int cost;
  bool has_half_version = false;

  template <class... Args>
  constexpr Formula operator()(const Args&... args) const;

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
inline constexpr Primitive complement{Primitive::Notation::prefix, "~", 1};
inline constexpr Primitive select{Primitive::Notation::select, "?", 1};

}  // namespace primitive

/// The listing of the first formula among these.
template <class First, class... Rest>
constexpr auto& listing_of(const First& first, const Rest&... rest) {
  if constexpr (IsFormula<First>) {
    return *first.listing;
  } else {
    return listing_of(rest...);
  }
}

template <class Definition, class... Args>
constexpr Formula make_formula(const Args&... args) {
  return listing_of(args...).template apply<Definition>(args...);
}

template <class... Args>
constexpr Formula Primitive::operator()(const Args&... args) const {
  return listing_of(args...).primitive(*this, args...);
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

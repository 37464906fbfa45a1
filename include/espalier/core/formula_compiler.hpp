// From a definition (core/formula.hpp) to a `ScalarOp`, at compile time.
#pragma once

#include "espalier/core/formula_listing.hpp"
#include "espalier/core/scalar_op.hpp"

namespace espalier::detail {

/// FNV-1a.
constexpr std::uint64_t hash_of_code(std::string_view code,
                                     std::uint64_t hash = 0xcbf29ce484222325) {
  for (const char letter : code) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

/// The kernel text of one step of a listing, with what is learnt in writing it. If `Capacity` is 0,
/// it only finds the text's length.
template <std::size_t Capacity>
class FormulaText {
 public:
  constexpr FormulaText(const FormulaListing& listing, int root)
      : overflowed(listing.overflowed()) {
    if (root == FormulaListing::kNone || overflowed) return;
    std::array<bool, FormulaListing::kCapacity> needed{};
    needed[root] = true;
    for (int step = root; step >= 0; --step) {
      for (const int arg : listing[step].args) {
        if (needed[step] && arg >= 0) needed[arg] = true;
      }
    }
    for (int step = 0; step <= root; ++step) {
      if (needed[step] && listing[step].kind == Kind::primitive) define(listing, step);
    }
    write("return ");
    refer(listing, root, false);
    write(";");
    using enum ScalarOp::Form;
    form = listing[root].kind == Kind::placeholder ? operand
           : listing.is_literal(root, 0)           ? zero
           : listing.is_literal(root, 1)           ? one
           : listing.is_literal(root, -1)          ? minus_one
                                                   : general;
  }

  /// The op with this text, which must outlive it. It has no derivatives yet.
  constexpr ScalarOp op(std::string_view name, int arity, Typing typing) const {
    const std::string_view code(letters.data(), length);
    return {.name = name,
            .arity = arity,
            .typing = typing,
            .code = code,
            .cost = cost,
            .reads = reads,
            .form = form,
            .has_half_version = has_half_version,
            .id = hash_of_code(code) + arity};
  }

  std::array<char, Capacity> letters{};
  std::size_t length = 0;
  int cost = 0;
  unsigned reads = 0;
  bool has_half_version = false, overflowed;
  ScalarOp::Form form = ScalarOp::Form::general;

 private:
  using Kind = FormulaListing::Step::Kind;
  using Notation = Primitive::Notation;

  constexpr void define(const FormulaListing& listing, int step) {
    const Primitive& op = listing[step].primitive;
    cost += op.cost;
    has_half_version |= op.has_half_version;
    write("const auto t", step, " = ");
    if (op.notation == Notation::call) write(op.spelling, "(");
    if (op.notation == Notation::prefix) write(op.spelling);
    for (int i = 0; i < 3 && listing[step].args[i] >= 0; ++i) {
      if (i > 0 && op.notation == Notation::call) write(", ");
      if (i > 0 && op.notation != Notation::call) write(" ", i == 2 ? ":" : op.spelling, " ");
      refer(listing, listing[step].args[i], op.takes_condition(i));
    }
    write(op.notation == Notation::call ? "); " : "; ");
  }

  /// Writes a step's value, converted to a condition or to a number.
  constexpr void refer(const FormulaListing& listing, int at, bool as_condition) {
    const FormulaListing::Step& step = listing[at];
    if (step.is_condition() != as_condition) {
      cost += as_condition ? 0 : 1;
      write(as_condition ? "(" : "truth<T>(");
      refer(listing, at, !as_condition);
      write(as_condition ? " != 0)" : ")");
    } else if (step.kind == Kind::primitive) {
      write("t", at);
    } else if (step.kind == Kind::placeholder) {
      reads |= 1u << step.value;
      write(kOperandNames.substr(step.value, 1));
    } else if (step.is_float) {
      write("all<T>(bit_cast<float>(", step.value, "u))");
    } else {
      write("all<T>(", step.value, ")");
    }
  }

  template <class... Parts>
  constexpr void write(const Parts&... parts) {
    (put(parts), ...);
  }
  constexpr void put(std::string_view text) {
    for (const char letter : text) {
      if (length < Capacity) letters[length] = letter;
      ++length;
    }
  }
  constexpr void put(std::int64_t number) {
    if (number / 10 != 0) put(number / 10);
    if (number / 10 == 0 && number < 0) put("-");
    put(std::string_view("0123456789").substr(number < 0 ? -(number % 10) : number % 10, 1));
  }
};

/// `By` is the operand to differentiate by, or -1 for the formula itself.
template <class Definition, int By, std::size_t Capacity>
constexpr FormulaText<Capacity> write_formula() {
  FormulaListing listing;
  const Formula result = [&]<int... Index>(std::integer_sequence<int, Index...>) {
    return listing.apply<Definition>(listing.placeholder(Index)...);
  }
  (std::make_integer_sequence<int, Definition::kArity>());
  return {listing, By < 0 ? result.step : listing.derivative_of(result, By)};
}

template <class Definition, int By>
inline constexpr FormulaText<0> kFormulaSize = write_formula<Definition, By, 0>();

template <class Definition, int By>
inline constexpr auto kFormulaText =
    write_formula<Definition, By, kFormulaSize<Definition, By>.length>();

template <class Definition, int By>
constexpr ScalarOp formula_op(std::string_view name, Typing typing) {
  static_assert(
      !kFormulaSize<Definition, By>.overflowed,
      "a scalar_op may have about 500 steps, with its derivative: divide it into several");
  return kFormulaText<Definition, By>.op(name, Definition::kArity, typing);
}

template <class Definition, int By>
inline constexpr ScalarOp kDerivative = formula_op<Definition, By>("derivative", Typing::floating);

template <class Definition>
constexpr ScalarOp compile_formula(std::string_view name, Typing typing) {
  ScalarOp op = formula_op<Definition, -1>(name, typing);
  const auto add_derivatives = [&]<int... By>(std::integer_sequence<int, By...>) {
    op.derivatives = {
        (kFormulaText<Definition, By>.length > 0 ? &kDerivative<Definition, By> : nullptr)...};
    ((op.id = hash_of_code(kDerivative<Definition, By>.code, op.id + 1)), ...);
  };
  add_derivatives(std::make_integer_sequence<int, Definition::kArity>());
  return op;
}

/// The number of operands that a generic lambda takes, or 0 if it is not from one to four.
template <class Lambda, class... Operands>
constexpr int lambda_arity() {
  if constexpr (sizeof...(Operands) > kMaxScalarOperands) {
    return 0;
  } else if constexpr (requires(const Lambda& lambda, Operands... operands) {
                         lambda(operands...);
                       }) {
    return sizeof...(Operands);
  } else {
    return lambda_arity<Lambda, Operands..., Formula>();
  }
}

/// The definition that one or two lambdas give. `Derivatives` returns a tuple, or for an op of one
/// operand may return just the derivative.
template <class Lambda, class Derivatives = void>
struct LambdaDefinition {
  static constexpr int kArity = lambda_arity<Lambda>();

  static constexpr auto formula(auto... operands) { return Lambda()(operands...); }
  static constexpr auto derivatives(auto... operands) requires(!std::is_void_v<Derivatives>) {
    const auto given = Derivatives()(operands...);
    if constexpr (requires { std::tuple_size<std::remove_const_t<decltype(given)>>::value; }) {
      return given;
    } else {
      return std::make_tuple(given);
    }
  }
};

/// In place of the derivatives of an op that has none.
inline constexpr auto kNoDerivatives = [](auto...) { return std::tuple<>(); };

/// An op that only the library's lowerings use.
template <class Lambda, class... Derivatives>
constexpr ScalarOp internal_op(std::string_view name, Typing typing, Lambda, Derivatives...) {
  return compile_formula<LambdaDefinition<Lambda, Derivatives...>>(name, typing);
}

}  // namespace espalier::detail

// A formula as a list of steps, in which equal subtrees are merged. All of it runs at compile time.
#pragma once

#include <array>
#include <bit>
#include <utility>

#include "espalier/core/formula.hpp"

namespace espalier::detail {

/// It has no definition, so a formula that calls it at compile time fails with this name.
void the_scalar_op_has_too_many_steps();

/// Operands come before the steps that read them. A step is known by its number.
class FormulaListing {
 public:
  static constexpr int kCapacity = 256;
  /// In place of a step, for a derivative that does not exist.
  static constexpr int kNone = -1;

  struct Step {
    enum class Kind : std::uint8_t { placeholder, literal, primitive };

    Kind kind = Kind::placeholder;
    Primitive primitive = {};
    std::array<int, 3> args = {kNone, kNone, kNone};
    /// A placeholder's index, an integer, or else the bits of a float.
    std::int64_t value = 0;
    bool is_float = false;

    constexpr bool is_condition() const {
      return kind == Kind::primitive && primitive.gives_condition();
    }
    constexpr bool operator==(const Step&) const = default;
  };

  constexpr const Step& operator[](int step) const { return steps_[step]; }

  constexpr bool is_literal(int step, int number) const {
    return steps_[step] == Step{.kind = Step::Kind::literal, .value = number};
  }

  /// Lists a formula, and returns the step that is its value.
  template <class Op, class... Args>
  constexpr int value_of(const Formula<Op, Args...>& formula) {
    if constexpr (std::is_same_v<Op, Placeholder>) {
      return add({.value = formula.op.index});
    } else if constexpr (std::is_same_v<Op, Literal>) {
      return literal(formula.op);
    } else if constexpr (std::is_same_v<Op, Primitive>) {
      Step step{Step::Kind::primitive, formula.op};
      int count = 0;
      std::apply([&](const auto&... arg) { ((step.args[count++] = value_of(arg)), ...); },
                 formula.args);
      return add(step);
    } else {
      return value_of(expansion(formula));
    }
  }

  /// Lists a formula's derivative by the operand `by`, by the chain rule.
  template <class Op, class... Args>
  constexpr int derivative_of(const Formula<Op, Args...>& formula, int by) {
    if constexpr (std::is_same_v<Op, Placeholder>) {
      return integer(formula.op.index == by);
    } else if constexpr (std::is_same_v<Op, Literal>) {
      return integer(0);
    } else if constexpr (std::is_same_v<Op, Primitive>) {
      return formula.op.gives_condition() ? integer(0) : kNone;
    } else if constexpr (requires(Args... args) { Op::derivatives(args...); }) {
      return chain(formula.args, by, std::index_sequence_for<Args...>(),
                   std::apply([](auto... args) { return Op::derivatives(args...); }, formula.args));
    } else {
      return derivative_of(expansion(formula), by);
    }
  }

 private:
  template <class Definition, class... Args>
  static constexpr auto expansion(const Formula<Definition, Args...>& formula) {
    return std::apply([](auto... args) { return as_formula(Definition::formula(args...)); },
                      formula.args);
  }

  /// The sum, over the arguments, of the partial derivative by each times its own derivative.
  template <class Args, std::size_t... Index, class Partials>
  constexpr int chain(const Args& args, int by, std::index_sequence<Index...>,
                      const Partials& partials) {
    int total = integer(0);
    const auto add_term = [&]<std::size_t I>(std::integral_constant<std::size_t, I>) {
      const int inner = derivative_of(std::get<I>(args), by);
      if (inner != kNone && is_literal(inner, 0)) return;
      if constexpr (I < std::tuple_size_v<Partials>) {
        total = plus(total, times(value_of(as_formula(std::get<I>(partials))), inner));
      } else {
        total = kNone;
      }
    };
    (add_term(std::integral_constant<std::size_t, Index>()), ...);
    return total;
  }

  constexpr int plus(int a, int b) {
    if (a == kNone || b == kNone) return kNone;
    if (is_literal(a, 0) || is_literal(b, 0)) return is_literal(a, 0) ? b : a;
    return add({Step::Kind::primitive, primitive::infix("+"), {a, b, kNone}});
  }

  constexpr int times(int partial, int inner) {
    if (is_literal(partial, 0)) return partial;
    if (inner == kNone || is_literal(partial, 1)) return inner;
    if (is_literal(inner, 1)) return partial;
    // A condition selects, so that an infinity or a NaN on the side not taken does not leak.
    if (steps_[partial].is_condition())
      return add({Step::Kind::primitive, primitive::select, {partial, inner, integer(0)}});
    return add({Step::Kind::primitive, primitive::infix("*"), {partial, inner, kNone}});
  }

  constexpr int integer(std::int64_t number) {
    return add({.kind = Step::Kind::literal, .value = number});
  }

  constexpr int literal(const Literal& number) {
    if (number.is_integer) return integer(number.integer);
    return add({.kind = Step::Kind::literal,
                .value = std::bit_cast<std::uint32_t>(static_cast<float>(number.real)),
                .is_float = true});
  }

  constexpr int add(const Step& step) {
    for (int earlier = 0; earlier < size_; ++earlier) {
      if (steps_[earlier].args[0] == step.args[0] && steps_[earlier] == step) return earlier;
    }
    if (size_ == kCapacity) the_scalar_op_has_too_many_steps();
    steps_[size_] = step;
    return size_++;
  }

  std::array<Step, kCapacity> steps_{};
  int size_ = 0;
};

}  // namespace espalier::detail

// A formula's expression graph, and its reverse-mode derivatives. All of it runs at compile time.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

#include "espalier/core/formula.hpp"
#include "espalier/core/scalar_op.hpp"

namespace espalier::detail {

/// The graph is a list of *steps*, in which operands come first and equal steps are merged. Beside
/// it is a tape of *nodes*, one for each use of a definition that has derivatives of its own.
class FormulaListing {
 public:
  static constexpr int kCapacity = 512;
  /// In place of a step or a node, for a derivative that does not exist.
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
  /// If so, what it holds means nothing.
  constexpr bool overflowed() const { return overflowed_; }

  constexpr bool is_literal(int step, int number) const {
    return step != kNone && steps_[step] == Step{.kind = Step::Kind::literal, .value = number};
  }

  /// The first nodes are the placeholders.
  constexpr Formula placeholder(int index) { return {this, add({.value = index}), index}; }

  /// A formula as it is, or a number as a literal.
  template <class T>
  constexpr Formula operand(const T& given) {
    if constexpr (IsFormula<T>) {
      return given;
    } else if constexpr (std::is_integral_v<T>) {
      return {this, integer(std::int64_t(given)), kConstant};
    } else if constexpr (std::is_floating_point_v<T>) {
      const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(given));
      return {this, add({.kind = Step::Kind::literal, .value = bits, .is_float = true}), kConstant};
    } else {
      static_assert(!sizeof(T*),
                    "a scalar_op computes only with its own operands and with numbers");
      return operand(0);
    }
  }

  template <class... Args>
  constexpr Formula primitive(const Primitive& op, const Args&... args) {
    Step step{Step::Kind::primitive, op};
    int count = 0;
    ((step.args[count++] = operand(args).step), ...);
    return {this, add(step), op.gives_condition() ? kConstant : kNone};
  }

  template <class Definition, class... Args>
  constexpr Formula apply(const Args&... args) {
    const int nodes = node_count_;
    const Formula value = operand(Definition::formula(operand(args)...));
    if constexpr (requires { Definition::derivatives(operand(args)...); }) {
      // One node replaces those of the formula's own parts.
      node_count_ = nodes;
      overflowed_ |= nodes == kCapacity;
      if (overflowed_) return value;
      nodes_[nodes] = {{operand(args)...}, sizeof...(Args), &partials_of<Definition>, true};
      return {this, value.step, node_count_++};
    } else {
      return value;
    }
  }

  /// For a definition that is known only at run time: `value`, with these partial derivatives by
  /// its operands in place of its formula's own.
  constexpr Formula with_derivatives(const Formula& value, std::span<const Formula> args,
                                     std::span<const Formula> partials) {
    overflowed_ |= node_count_ == kCapacity;
    if (overflowed_) return value;
    Node& node = nodes_[node_count_] = {.arity = int(args.size())};
    for (int i = 0; i < node.arity; ++i) {
      node.args[i] = args[i];
      node.given[i] = partials[i].step;
    }
    return {this, value.step, node_count_++};
  }

  /// Lists the derivative of `result` by the placeholder `by`, and returns its step.
  constexpr int derivative_of(const Formula& result, int by) {
    if (result.node < 0) return result.node == kConstant ? integer(0) : kNone;
    std::array<int, kCapacity> gradients{};
    std::fill_n(gradients.begin(), node_count_, integer(0));
    gradients[result.node] = integer(1);
    for (int at = result.node; at >= kMaxScalarOperands; --at) {
      if (is_literal(gradients[at], 0)) continue;
      const Node node = nodes_[at];
      const int nodes = node_count_;
      const Partials partials = node.is_deferred ? node.partials(*this, node.args) : node.given;
      node_count_ = nodes;
      for (int i = 0; i < node.arity; ++i) {
        const int source = node.args[i].node;
        if (source == kNone) return kNone;
        if (source == kConstant || (source < kMaxScalarOperands && source != by)) continue;
        gradients[source] = plus(gradients[source], times(partials[i], gradients[at]));
      }
    }
    return gradients[by];
  }

 private:
  /// In place of a node, for a value that does not depend on the placeholders smoothly.
  static constexpr int kConstant = -2;

  using Operands = std::array<Formula, kMaxScalarOperands>;
  using Partials = std::array<int, kMaxScalarOperands>;

  struct Node {
    Operands args = {};
    int arity = 0;
    /// It is called only when needed, because a derivative may use its own op, as that of exp does.
    Partials (*partials)(FormulaListing&, const Operands&) = nullptr;
    /// Whether `partials` is set. Under UBSan, g++ cannot test that pointer in a constant
    /// expression.
    bool is_deferred = false;
    /// The partial derivatives, if there is no such function.
    Partials given = {};
  };

  template <class Definition>
  static constexpr Partials partials_of(FormulaListing& listing, const Operands& args) {
    Partials partials{kNone, kNone, kNone, kNone};
    const auto list = [&](const auto&... partial) {
      [[maybe_unused]] int count = 0;
      ((partials[count++] = listing.operand(partial).step), ...);
    };
    [&]<int... Index>(std::integer_sequence<int, Index...>) {
      std::apply(list, Definition::derivatives(args[Index]...));
    }
    (std::make_integer_sequence<int, Definition::kArity>());
    return partials;
  }

  constexpr int plus(int a, int b) {
    if (a == kNone || b == kNone) return kNone;
    if (is_literal(a, 0) || is_literal(b, 0)) return is_literal(a, 0) ? b : a;
    return add({Step::Kind::primitive, primitive::infix("+"), {a, b, kNone}});
  }

  /// A condition selects and does not multiply, and so does a gradient that one has selected. So an
  /// infinity or a NaN on the side of a `where` that is not taken stays out of the gradient.
  constexpr int times(int partial, int gradient) {
    if (is_literal(partial, 0)) return partial;
    if (partial == kNone || gradient == kNone) return kNone;
    if (is_literal(partial, 1)) return gradient;
    if (is_literal(gradient, 1)) return partial;
    if (steps_[partial].is_condition()) return only_if(partial, gradient);
    if (steps_[gradient].is_condition()) return only_if(gradient, partial);
    if (const Step gate = steps_[gradient];
        gate.primitive == primitive::select && is_literal(gate.args[2], 0) && !overflowed_)
      return only_if(gate.args[0], times(partial, gate.args[1]));
    return add({Step::Kind::primitive, primitive::infix("*"), {partial, gradient, kNone}});
  }

  constexpr int only_if(int condition, int value) {
    return add({Step::Kind::primitive, primitive::select, {condition, value, integer(0)}});
  }

  constexpr int integer(std::int64_t number) {
    return add({.kind = Step::Kind::literal, .value = number});
  }

  constexpr int add(const Step& step) {
    for (int earlier = std::max(step.args[0], step.args[1]) + 1; earlier < size_; ++earlier) {
      const Step& other = steps_[earlier];
      if (other.value == step.value && other.args[0] == step.args[0] && other == step)
        return earlier;
    }
    overflowed_ |= size_ == kCapacity;
    if (overflowed_) return 0;
    steps_[size_] = step;
    return size_++;
  }

  std::array<Step, kCapacity> steps_{};
  std::array<Node, kCapacity> nodes_{};
  int size_ = 0, node_count_ = kMaxScalarOperands;
  bool overflowed_ = false;
};

}  // namespace espalier::detail

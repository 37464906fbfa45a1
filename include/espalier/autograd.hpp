// Reverse-mode automatic differentiation. docs/training.md is the guide.
#pragma once

#include <functional>
#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

#include "espalier/expr/eval.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {
namespace detail {

/// A list of operands, made from one tensor or expression, a braced list of them, or a container.
struct Terms {
  Terms() = default;
  template <Expression E>
  Terms(const E& operand) : list{AnyTerm(operand).term} {}
  Terms(std::initializer_list<AnyTerm> operands) {
    for (const AnyTerm& operand : operands) list.push_back(operand.term);
  }
  template <ExpressionRange Range>
  Terms(const Range& operands) {
    for (const auto& operand : operands) list.push_back(AnyTerm(operand).term);
  }

  std::vector<TermPtr> list;
};

TermPtr with_backward(const Arg& result, const Terms& inputs,
                      std::function<std::vector<Tensor>(TermPtr)> function);
TermPtr checkpoint(std::function<TermPtr()> function);

/// Evaluates what a user's derivative returned. An undefined tensor stays undefined.
std::vector<Tensor> evaluated_gradients(const std::vector<AnyTerm>& gradients);

/// `returned` is one expression, or a range or a tuple of them.
template <class Returned>
std::vector<Tensor> gradients_in(const Returned& returned) {
  if constexpr (Expression<Returned>) {
    return evaluated_gradients({returned});
  } else if constexpr (ExpressionRange<Returned>) {
    return evaluated_gradients({returned.begin(), returned.end()});
  } else {
    return std::apply([](const auto&... each) { return evaluated_gradients({each...}); }, returned);
  }
}

}  // namespace detail

/// Disables gradient tracking on this thread while it is in scope, like `torch.no_grad`. Nothing
/// that the thread builds or evaluates meanwhile requires gradients.
class [[nodiscard]] NoGrad {
 public:
  NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_enabled_;
};

/// Enables gradient tracking on this thread while it is in scope, even inside a `NoGrad`.
class [[nodiscard]] EnableGrad {
 public:
  EnableGrad();
  EnableGrad(const EnableGrad&) = delete;
  EnableGrad& operator=(const EnableGrad&) = delete;
  ~EnableGrad();

 private:
  bool was_enabled_;
};

/// Returns whether this thread is tracking gradients.
bool is_grad_enabled();

/// The options of `backward`.
struct BackwardOptions {
  /// Whether to keep the saved tensors, so that another backward pass can use them.
  bool retain_graph = false;
};

/// Computes the gradients of `outputs` and adds them to the `grad()` of every leaf that they depend
/// on. `gradients` gives each output's own gradient, in the output's shape. It may be left out for
/// outputs of one element.
void backward(const detail::Terms& outputs, const detail::Terms& gradients = {},
              BackwardOptions options = {});

/// The options of `grad`.
struct GradOptions {
  /// Whether to keep the saved tensors, so that another backward pass can use them.
  bool retain_graph = false;
  /// If true, an input that the outputs do not depend on gets an undefined tensor. If false, such
  /// an input is an error.
  bool allow_unused = false;
};

/// Returns the gradient of `outputs` with respect to each of `inputs`, which are tensors or
/// parameters. For a sparse input it is the gradient of the features. No leaf's `grad()` changes.
std::vector<Tensor> grad(const detail::Terms& outputs, const detail::Terms& inputs,
                         const detail::Terms& gradients = {}, GradOptions options = {});

/// Evaluates `result` and gives it a custom backward function. `function` takes the result's
/// gradient and returns a `std::vector` of tensors or expressions, with the gradient of each
/// input's features. An entry may be undefined only if its input requires no gradient.
template <Expression Result, class Function>
detail::KindOf<Result> with_backward(const Result& result, const detail::Terms& inputs,
                                     Function function) {
  using Kind = detail::KindOf<Result>;
  const auto erased = [function = std::move(function)](detail::TermPtr gradient) {
    return detail::gradients_in(function(Kind(std::move(gradient))));
  };
  return Kind(detail::with_backward(detail::lowered(result), inputs, erased));
}

/// Activation checkpointing: evaluates the inputs and `function(inputs...)`, and saves only the
/// inputs. The backward pass calls a copy of `function` again, with the same random numbers,
/// parameter values and borrowed memory, and throws if that call computes something else.
template <class Function, Expression... Inputs>
auto checkpoint(Function function, const Inputs&... inputs) {
  using Kind = detail::KindOf<std::invoke_result_t<Function&, const detail::KindOf<Inputs>&...>>;
  static_assert(!std::is_void_v<Kind>, "a checkpointed function returns a tensor or an expression");
  return Kind(detail::checkpoint([function = std::move(function), ... held = eval(inputs)] {
    return detail::collapse(function(held...), "checkpoint");
  }));
}

}  // namespace espalier

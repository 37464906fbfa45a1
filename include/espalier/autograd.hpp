// Gradients. See docs/training.md.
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

/// One operand, a braced list of any kinds, or a container.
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

}  // namespace detail

/// While one lives, nothing that its thread builds or evaluates requires gradients.
class [[nodiscard]] NoGrad {
 public:
  NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_enabled_;
};

/// While one lives, its thread tracks gradients, even within the scope of a `NoGrad`.
class [[nodiscard]] EnableGrad {
 public:
  EnableGrad();
  EnableGrad(const EnableGrad&) = delete;
  EnableGrad& operator=(const EnableGrad&) = delete;
  ~EnableGrad();

 private:
  bool was_enabled_;
};

bool is_grad_enabled();

struct BackwardOptions {
  /// Whether to keep what the statements saved, for another backward pass through them.
  bool retain_graph = false;
};

/// Adds to the `grad()` of every leaf that `outputs` depend on. `gradients` has one for each
/// output, of its shape; outputs of one element need none.
void backward(const detail::Terms& outputs, const detail::Terms& gradients = {},
              BackwardOptions options = {});

struct GradOptions {
  bool retain_graph = false;
  /// Whether an input that the outputs do not depend on gives an undefined tensor, or an error.
  bool allow_unused = false;
};

/// The gradient of each of `inputs`, which are tensors or parameters; of a sparse one, that of its
/// features. No leaf's `grad()` changes.
std::vector<Tensor> grad(const detail::Terms& outputs, const detail::Terms& inputs,
                         const detail::Terms& gradients = {}, GradOptions options = {});

/// Evaluates `result`, and makes `function` its derivative. That is given the result's gradient,
/// and returns a `std::vector<Tensor>` with the gradient of each input's features. One may be
/// undefined only if its input requires none.
template <Expression Result, class Function>
detail::KindOf<Result> with_backward(const Result& result, const detail::Terms& inputs,
                                     Function function) {
  using Kind = detail::KindOf<Result>;
  const auto erased = [function = std::move(function)](detail::TermPtr gradient) {
    return std::vector<Tensor>(function(Kind(std::move(gradient))));
  };
  return Kind(detail::with_backward(detail::lowered(result), inputs, erased));
}

/// Evaluates `function(inputs...)` and saves nothing of it but the inputs, which are evaluated too.
/// The backward pass calls a copy of it again, with the same random numbers, parameters' values and
/// borrowed memory, and throws if it then computes something else.
template <class Function, Expression... Inputs>
auto checkpoint(Function function, const Inputs&... inputs) {
  using Kind = detail::KindOf<std::invoke_result_t<Function&, const detail::KindOf<Inputs>&...>>;
  static_assert(!std::is_void_v<Kind>, "a checkpointed function returns a tensor or an expression");
  return Kind(detail::checkpoint([function = std::move(function), ... held = eval(inputs)] {
    return detail::collapse(function(held...), "checkpoint");
  }));
}

}  // namespace espalier

// The kinds of grad_fn. Every materialised value that requires gradients points to one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/node.hpp"
#include "runtime/versions.hpp"

namespace espalier::detail {

/// The grad_fn of a tensor on which `requires_grad_()` was called. It accumulates the gradient.
struct Leaf : ir::GradFn {
  Leaf(Device its_device, DType its_dtype) : GradFn(its_device, 1), dtype(its_dtype) {}

  DType dtype;
  /// Guards the gradients of all leaves.
  static inline constinit LongMutex gradients_mutex;
  BufferPtr gradient;
  /// Whether the gradient came from a loss that a `GradScaler` had scaled.
  bool gradient_is_scaled = false;
  /// Whether the gradient was clipped by a function that assumes no loss scale.
  bool clipped_as_unscaled = false;
};

/// A grad_fn that holds saved tensors, until a backward pass frees them with `forget`.
struct History : ir::GradFn {
  using GradFn::GradFn;
  virtual void forget() = 0;

  /// A backward pass holds this while it uses the saved tensors, because it may free them.
  LongMutex mutex;
  bool forgotten = false;
};

/// The record of one statement: its program, and only the saved tensors that its derivative reads.
struct Tape : History {
  struct Entry {
    ir::Node::Payload payload;
    ir::PerOperand<int> operands;
    std::string_view label;
    i64 size;
    DType dtype;
    bool tracked;
    /// The saved tensor. If it is null, the backward pass recomputes the value when it needs it.
    BufferPtr saved;
    runtime::SavedVersion version;
  };

  using History::History;
  ~Tape() override;
  void forget() override;

  std::vector<Entry> entries;
  /// For each result of the statement, its index in `entries`.
  std::vector<int> outputs;
  /// Equal for statements that differ only in their arguments, such as the turns of a loop.
  u64 form = 0;
};

/// The grad_fn of an op outside the IR, whose derivative is a C++ function.
struct Opaque : History {
  /// A value that requires gradients, and a term to add to its gradient.
  struct Flow {
    Value value, gradient;
  };
  /// Takes the result's gradient, which is materialised, and returns those of the op's inputs.
  using Backward = std::function<std::vector<Flow>(const Value& gradient)>;

  Opaque(Device its_device, DType its_dtype, Backward function)
      : History(its_device, 1),
        dtype(its_dtype),
        backward(std::make_shared<const Backward>(std::move(function))) {}
  ~Opaque() override;
  void forget() override;

  DType dtype;
  std::shared_ptr<const Backward> backward;
};

/// Returns the materialised value `result`, with `function` as its derivative.
Value with_derivative(const Value& result, Opaque::Backward function);
/// Returns the materialised value `result`, such that a backward pass through it throws `reason`.
Value without_derivative(const Value& result, std::string reason);

}  // namespace espalier::detail

// What a stored value that requires gradients can have come from.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/node.hpp"
#include "runtime/versions.hpp"

namespace espalier::detail {

/// A tensor that was asked to require gradients.
struct Leaf : ir::GradFn {
  Leaf(Device its_device, DType its_dtype) : GradFn(its_device, 1), dtype(its_dtype) {}

  DType dtype;
  /// Guards the gradients of all leaves.
  static inline constinit LongMutex gradients_mutex;
  BufferPtr gradient;
  /// Whether the gradient came from a loss that a `GradScaler` had scaled.
  bool gradient_is_scaled = false;
  /// Whether it has been clipped as if it had no scale.
  bool clipped_as_unscaled = false;
};

/// An origin that holds memory until a backward pass has been through it.
struct History : ir::GradFn {
  using GradFn::GradFn;
  virtual void forget() = 0;

  /// Held by the pass that is going through it, which may free it.
  LongMutex mutex;
  bool forgotten = false;
};

/// A statement's program, with only the buffers that its derivative reads.
struct Tape : History {
  struct Entry {
    ir::Node::Payload payload;
    std::array<int, ir::kMaxOperands> operands;
    std::string_view label;
    i64 size;
    DType dtype;
    bool tracked;
    /// If null, the value is computed again.
    BufferPtr saved;
    runtime::SavedVersion version;
  };

  using History::History;
  ~Tape() override;
  void forget() override;

  std::vector<Entry> entries;
  /// The entry of each result.
  std::vector<int> outputs;
};

/// An op that lies outside the IR.
struct Opaque : History {
  /// A tracked value, and a term of its gradient.
  struct Flow {
    Value value, gradient;
  };
  /// It is given the result's gradient, which is stored.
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

/// The stored value `result`, with `function` as its derivative.
Value with_derivative(const Value& result, Opaque::Backward function);
/// The stored value `result`, at which a backward pass fails with `reason`.
Value without_derivative(const Value& result, std::string reason);

}  // namespace espalier::detail

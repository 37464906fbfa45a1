// The IR's node for work that is no fused kernel, such as a sort.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "core/buffer.hpp"
#include "espalier/core/value.hpp"

namespace espalier::detail::ir {

/// A host function that launches tasks. Its operands and its result are in memory, and its sizes
/// are captured, so no size of a Call is ever compiled in.
struct Call {
  using Operands = std::span<const BufferPtr>;
  static constexpr int kOther = -2;

  struct Function {
    std::function<BufferPtr(Operands)> run;
    /// Builds the gradient of operand `index`. Without it the result requires no gradient.
    std::function<Value(int index, const Value& gradient, const Value& saved)> derivative = {};
    /// The operand that `derivative` is given as `saved`, or -1. With `kOther`, each of two
    /// operands gets the other.
    int saved = -1;
    /// Lets a pass recognise the function, and its sizes.
    DerivedName tag = "";
    /// If the tag describes only the function's last step, this builds that step's input from the
    /// first operand.
    std::function<Value(const Value&)> before_last_step = {};

    int saved_for(int index) const { return saved == kOther ? 1 - index : saved; }
  };

  std::shared_ptr<const Function> function;
};

}  // namespace espalier::detail::ir

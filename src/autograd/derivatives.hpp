// The derivative of each kind of node, in the same IR.
#pragma once

#include <functional>

#include "autograd/tape/grad_fns.hpp"

namespace espalier::detail {

/// A loss times a `GradScaler`'s scale. Its text differs from `mul`'s, and so does its id.
inline constexpr ScalarOp kScaleLoss{"scale_loss", 2, Typing::floating, 1, "y * x", "y", "x"};

/// One backward pass through a statement. It only builds nodes: nothing runs but the tasks that
/// transpose tables. A null gradient is zero.
class Derivative {
 public:
  using Sink = std::function<void(const ir::Edge& edge, const Value& gradient)>;

  explicit Derivative(const Tape& tape);

  /// Takes a gradient for each of the tape's results, and gives `sink` those of its inputs, as each
  /// becomes complete.
  void run(std::span<const Value> gradients, const Sink& sink);

  /// Whether a gradient met an op on no elements, and so did not go on to that op's operands.
  bool met_dead_end() const { return met_dead_end_; }
  /// Whether a gradient went through `kScaleLoss`, with a scale other than 1.
  bool met_loss_scale() const { return met_loss_scale_; }

 private:
  const Tape::Entry& entry(int step) const { return tape_.entries[step]; }
  int operand(int step, int index) const { return entry(step).operands[index]; }
  bool is_wanted(int step) const { return step >= 0 && entry(step).tracked; }
  /// A step's forward value: what was saved, or nodes that compute it again.
  const Value& value(int step);
  void add(int step, Value term);

  void pass_back(int step, const ir::Map& node, const Value& gradient);
  void pass_back(int step, const ir::Gather& node, const Value& gradient);
  void pass_back(int step, const ir::Reduce& node, const Value& gradient);
  void pass_back(int step, const ir::GatherGemm& node, const Value& gradient);
  void pass_back(int step, const ir::Attend& node, const Value& gradient);

  const Tape& tape_;
  std::vector<Value> values_, gradients_;
  bool met_dead_end_ = false, met_loss_scale_ = false;
};

/// Either may be null.
Value sum_of(Value a, Value b);

}  // namespace espalier::detail

// The derivative of each kind of IR node, itself built as IR.
#pragma once

#include <functional>
#include <set>

#include "autograd/tape/grad_fns.hpp"
#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"

namespace espalier::detail {

/// Multiplies a loss by a `GradScaler`'s scale. The body is "y * x" so that its id differs from
/// `mul`'s, which lets the backward pass recognise a scaled loss.
inline constexpr ScalarOp kScaleLoss =
    internal_op("scale_loss", Typing::floating, [](auto x, auto y) { return y * x; });

/// Differentiates the tape of one statement. It builds IR nodes, and runs no kernels but those that
/// build index maps, unless the statement has a loop. A null gradient means zero.
class Derivative {
 public:
  using Sink = std::function<void(const ir::Edge& edge, const Value& gradient)>;

  explicit Derivative(const Tape& tape);

  /// Takes a gradient for each of the tape's results, and calls `sink` with the gradient of each
  /// input as soon as that is complete.
  void run(std::span<const Value> gradients, const Sink& sink);

  /// Whether three or more products share a weight. Each turn of such a loop is evaluated by
  /// itself, so that no kernel depends on their number.
  bool has_loop() const { return !loop_weights_.empty(); }

  /// Whether a gradient reached an op on empty tensors, and so stopped short of the op's operands.
  bool met_dead_end() const { return met_dead_end_; }
  /// Whether a gradient went through `kScaleLoss`, with a scale other than 1.
  bool met_loss_scale() const { return met_loss_scale_; }

 private:
  const Tape::Entry& entry(int step) const { return tape_.entries[step]; }
  int operand(int step, int index) const { return entry(step).operands[index]; }
  bool is_wanted(int step) const { return step >= 0 && entry(step).tracked; }
  /// Returns a step's forward value: the saved tensor, or else nodes that recompute it.
  const Value& value(int step);
  void add(int step, Value term);
  /// Adds a gradient that is zero but at `places`, if those are given. It goes straight on to the
  /// step's operands, until it reaches values that are small enough to take it whole.
  void add_at(int step, const Value& places, Value term);

  void pass_back(int step, const ir::Map& node, const Value& gradient, const Value& places = {});
  void pass_back(int step, const ir::Gather& node, const Value& gradient);
  void pass_back(int step, const ir::Reduce& node, const Value& gradient);
  void pass_back(int step, const ir::GatherGemm& node, const Value& gradient);
  void pass_back(int step, const ir::Attend& node, const Value& gradient);
  void pass_back(int step, const ir::WeightGrad& node, const Value& gradient);
  void pass_back(int step, const ir::Call& node, const Value& gradient);

  /// The step of a product's weight, or -1.
  int weight_of(int step) const;
  void end_turn();

  const Tape& tape_;
  std::set<int> loop_weights_;
  std::vector<Value> values_, gradients_;
  bool met_dead_end_ = false, met_loss_scale_ = false;
};

/// Adds two gradients. Either may be null, which means zero.
Value sum_of(Value a, Value b);

}  // namespace espalier::detail

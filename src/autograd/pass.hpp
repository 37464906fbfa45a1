// A backward pass, through any number of statements.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "autograd/tape/grad_fns.hpp"

namespace espalier::detail {

/// Builds one IR graph for all the gradients, so that kernels fuse across the forward statements.
/// It evaluates a part early only when an `Opaque` grad_fn needs its gradient in memory.
class BackwardPass {
 public:
  /// The gradient of one result of a grad_fn.
  struct Found {
    ir::Edge edge;
    DType dtype;
    Value gradient;
  };

  /// The pass collects the gradients of `wanted`, or of all leaves if `wanted` is empty.
  explicit BackwardPass(std::vector<Found> wanted = {});

  /// Gives an output its initial gradient. `value` must be materialised and require gradients.
  void seed(const Value& value, const Value& gradient);
  /// Lets results be this buffer itself. Otherwise each has memory of its own.
  void allow_sharing(const Buffer& buffer) { shareable_.insert(&buffer); }
  /// Runs the pass, and returns materialised gradients. Those of `wanted` keep their order, and are
  /// null if no gradient reached them.
  std::vector<Found> run(bool retain);

  /// See `Derivative`.
  bool met_dead_end() const { return met_dead_end_; }
  bool met_loss_scale() const { return met_loss_scale_; }

 private:
  struct Pending {
    std::shared_ptr<ir::GradFn> grad_fn;
    std::vector<Value> gradients;
  };

  void add(const ir::Edge& edge, const Value& gradient);

  /// Whether the pass has met a tape of this form before, and no new leaf since then or in this
  /// one.
  bool repeats_a_turn(const Tape& tape);

  /// Materialises every gradient in `found_` and `pending_`.
  void flush();
  /// Copies gradients so that each one in `found_` has a buffer of its own. They can alias, because
  /// the derivative of an addition passes the same value to both operands.
  void separate();

  bool all_leaves_;
  bool met_dead_end_ = false, met_loss_scale_ = false;
  std::vector<Found> found_;
  /// The buffers that reached `found_` and that the host program may write. `separate` copies them.
  std::set<BufferPtr> borrowed_;
  std::set<const Buffer*> shareable_;
  /// Maps a grad_fn's `order` and a result slot to an index in `found_`.
  std::multimap<std::pair<u64, int>, std::size_t> places_;
  /// For each entry of `found_`, the value of `clock_` when it last received a term.
  std::vector<u64> finished_;
  u64 clock_ = 0;
  /// The leaves that have been met, and how many there were at the last tape of each form.
  std::set<const ir::GradFn*> leaves_;
  std::map<u64, std::size_t> leaves_by_form_;
  /// How many tape entries have been differentiated since the last flush.
  std::size_t entries_ = 0;
  std::map<u64, Pending, std::greater<>> pending_;
};

/// Values that are evaluated together, in one program for each device. `store` replaces each value
/// in place by an Input node.
class Batch {
 public:
  void add(Value& value, Device device);
  void store() const;

 private:
  std::vector<std::pair<Device, std::vector<Value*>>> by_device_;
};

}  // namespace espalier::detail

// A backward pass, through any number of statements.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "autograd/tape/grad_fns.hpp"

namespace espalier::detail {

/// Builds one graph of gradients, so that kernels fuse across the forward statements. It runs early
/// only where an opaque op needs a gradient in memory.
class BackwardPass {
 public:
  /// The gradient of one result of an origin.
  struct Found {
    ir::Edge edge;
    DType dtype;
    Value gradient;
  };

  /// It collects the gradients of `wanted`, or with none, those of all leaves.
  explicit BackwardPass(std::vector<Found> wanted = {});

  /// `value` is a stored one that requires gradients.
  void seed(const Value& value, const Value& gradient);
  /// Gives stored gradients. Those of `wanted` keep their order, and are null if none arrived.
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

  /// Evaluates all that has been found or is pending.
  void flush();
  /// A sum passes its gradient on as it is, but each that is found needs memory of its own.
  void separate();

  bool all_leaves_;
  bool met_dead_end_ = false, met_loss_scale_ = false;
  std::vector<Found> found_;
  /// Memory that the host may change, and that has been passed on to `found_`.
  std::set<BufferPtr> borrowed_;
  /// From an origin's order and a slot to their place in `found_`.
  std::multimap<std::pair<u64, int>, std::size_t> places_;
  /// When each of those was last added to.
  std::vector<u64> finished_;
  u64 clock_ = 0;
  std::map<u64, Pending, std::greater<>> pending_;
};

/// Values that are evaluated together, in one program for each device. Each becomes an Input.
class Batch {
 public:
  void add(Value& value, Device device);
  void store() const;

 private:
  std::vector<std::pair<Device, std::vector<Value*>>> by_device_;
};

}  // namespace espalier::detail

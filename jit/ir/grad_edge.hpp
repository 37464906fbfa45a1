// Where the gradient of a stored value goes.
#pragma once

#include <memory>

#include "core/numbers.hpp"
#include "espalier/core/device.hpp"

namespace espalier::detail::ir {

/// A node of the autograd graph, like PyTorch's `grad_fn`. The subclasses are in
/// src/autograd/tape/grad_fns.hpp.
struct GradFn {
  GradFn(Device its_device, int its_results);
  GradFn(const GradFn&) = delete;
  virtual ~GradFn() = default;

  /// The creation order, which is topological: it is larger than that of every dependency.
  u64 order;
  Device device;
  int results;
};

/// Refers to result number `slot` of a `GradFn`.
struct Edge {
  std::shared_ptr<GradFn> grad_fn;
  int slot = 0;
};

/// Whether this thread's new nodes and results may require gradients.
bool grad_enabled();

/// Sets `grad_enabled()` for a scope.
class GradMode {
 public:
  explicit GradMode(bool enabled) : before_(exchange(enabled)) {}
  GradMode(const GradMode&) = delete;
  ~GradMode() { exchange(before_); }

  static bool exchange(bool enabled);

 private:
  bool before_;
};

}  // namespace espalier::detail::ir

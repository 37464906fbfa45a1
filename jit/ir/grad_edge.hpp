// Where the gradient of a stored value goes.
#pragma once

#include <memory>

#include "core/numbers.hpp"
#include "espalier/core/device.hpp"

namespace espalier::detail::ir {

/// The kinds are in autograd/tape/grad_fns.hpp.
struct GradFn {
  GradFn(Device its_device, int its_results);
  GradFn(const GradFn&) = delete;
  virtual ~GradFn() = default;

  /// An origin comes after all that it depends on.
  u64 order;
  Device device;
  int results;
};

/// One result of an origin.
struct Edge {
  std::shared_ptr<GradFn> grad_fn;
  int slot = 0;
};

/// Whether this thread's new nodes and results may require gradients.
bool grad_enabled();

/// Sets that for as long as it lives.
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

// Calling the library from Python.
#pragma once

#include <chrono>
#include <forward_list>
#include <optional>
#include <span>

#include "bridge/gpu.hpp"
#include "core/tf32.hpp"
#include "espalier/core/cuda.hpp"
#include "ir/grad_edge.hpp"

namespace espalier::detail::python {

/// Releases the GIL, and gives the library PyTorch's streams and TF32 flag. The
/// library's locks are taken only inside one of these, because their holders may wait for the GIL.
class Unlocked {
 public:
  Unlocked(std::span<const Device> devices, bool tracks_gradients);
  Unlocked(Device device, bool tracks_gradients) : Unlocked({&device, 1}, tracks_gradients) {}

  /// The time that this thread has spent inside these. It is what the same work would take in C++.
  static double seconds();
  ~Unlocked();

 private:
  struct CollectAtEnd {
    ~CollectAtEnd() { gpu::collect(); }
  } collect_;
  ir::GradMode mode_;
  Tf32Scope tf32_;
  std::optional<nb::gil_scoped_release> released_;
  std::forward_list<CudaStreamGuard> streams_;
  std::chrono::steady_clock::time_point start_;
};

/// Makes the library's kernels use as many threads as PyTorch's do.
void follow_thread_count();

}  // namespace espalier::detail::python

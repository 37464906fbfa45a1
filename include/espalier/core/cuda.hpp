// Sharing a GPU with other CUDA code: its streams, its allocator and graphs. A stream is a
// `cudaStream_t` or a `CUstream` of the device's primary context, passed as a `void*`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "espalier/core/device.hpp"

namespace espalier {
namespace detail::cuda {

struct ChosenStream {
  void* handle = nullptr;
  /// Tells guards apart, since one handle can mean different streams at different times.
  std::uint64_t guard = 0;
};
struct CapturedGraph;

}  // namespace detail::cuda

/// While it lives, this thread's work on `device` goes to `stream`. Tensors may pass freely between
/// streams. Guards nest, and one for the CPU does nothing.
class [[nodiscard]] CudaStreamGuard {
 public:
  CudaStreamGuard(Device device, void* stream);
  CudaStreamGuard(const CudaStreamGuard&) = delete;
  CudaStreamGuard& operator=(const CudaStreamGuard&) = delete;
  ~CudaStreamGuard();

 private:
  Device device_;
  detail::cuda::ChosenStream outer_;
};

/// That of this thread's innermost guard for `device`; else null, the legacy default stream.
void* current_cuda_stream(Device device);

/// Launches that are recorded once and replayed with one call. Copies share the graph. It owns the
/// tensors, maps and packed weights that it uses, and keeps the owners of borrowed memory.
class CudaGraph {
 public:
  CudaGraph() = default;
  /// Records what `work` launches on `device`, and runs none of it. The same work must have run
  /// before, so that its maps are built. The tensors that it makes get values at each replay.
  CudaGraph(Device device, const std::function<void()>& work);

  /// Queues the launches on the current stream.
  void replay() const;

 private:
  std::shared_ptr<const detail::cuda::CapturedGraph> graph_;
};

/// Any thread may call these, with the device's primary context current.
struct CudaAllocator {
  /// Memory that work queued on `stream` may use, aligned to 64 bytes; or null if there is none.
  std::function<void*(std::size_t bytes, void* stream)> allocate;
  /// Only work on `stream`, with which it was allocated, may still be using the memory.
  std::function<void(void* data, void* stream)> deallocate;
};

/// Takes the place of the library's pool from now on, and `{}` brings that back. Graphs still get
/// their memory from the driver.
void set_cuda_allocator(Device device, CudaAllocator allocator);

/// Gives the device's idle memory back to the driver.
void cuda_empty_cache(Device device);

}  // namespace espalier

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
  /// Identifies the guard, because one handle can mean different streams at different times.
  std::uint64_t guard = 0;
};
struct CapturedGraph;

}  // namespace detail::cuda

/// Sends this thread's work on `device` to `stream` while the guard is in scope. Tensors may pass
/// freely between streams. Guards nest, and a guard for the CPU does nothing.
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

/// Returns the stream of this thread's innermost guard for `device`. Without a guard it returns
/// null, which is the legacy default stream.
void* current_cuda_stream(Device device);

/// Kernel launches that are captured once and replayed with one call. Copies share the graph. It
/// keeps alive the tensors, maps and packed weights that it uses, and the owners of borrowed
/// memory.
class CudaGraph {
 public:
  CudaGraph() = default;
  /// Captures what `work` launches on `device`, without running it. The same work must have run
  /// before, so that its maps are built. The tensors that `work` creates are filled at each replay.
  CudaGraph(Device device, const std::function<void()>& work);

  /// Queues the launches on the current stream.
  void replay() const;

 private:
  std::shared_ptr<const detail::cuda::CapturedGraph> graph_;
};

/// A custom allocator of GPU memory. Any thread may call its functions, and the device's primary
/// context is current when it does.
struct CudaAllocator {
  /// Returns memory for use on `stream`, aligned to 64 bytes, or null if none is available.
  std::function<void*(std::size_t bytes, void* stream)> allocate;
  /// Frees `data`, which was allocated for `stream`. Work queued on that stream may still be using
  /// the memory, but work on other streams is not.
  std::function<void(void* data, void* stream)> deallocate;
};

/// Uses `allocator` instead of the library's memory pool from now on; `{}` restores the pool. CUDA
/// graphs still get their memory from the driver.
void set_cuda_allocator(Device device, CudaAllocator allocator);

/// Gives the device's idle memory back to the driver.
void cuda_empty_cache(Device device);

/// Counts GPU memory in bytes. `used` is what tensors and index maps take from the library's pool,
/// and `reserved` is what the pool holds from the driver. The peaks are since the process began.
struct CudaMemoryStats {
  std::size_t used = 0, peak_used = 0, reserved = 0, peak_reserved = 0;
};
/// Returns the memory statistics of a GPU. For the CPU they are all 0.
CudaMemoryStats cuda_memory_stats(Device device);

}  // namespace espalier

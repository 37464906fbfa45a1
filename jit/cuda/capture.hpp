// Keeps alive the memory and kernels that a CUDA graph uses, whether the library or the host
// program started the capture.
//
// A graph's replays use the addresses that were captured. So buffers allocated during a capture
// come from a private arena, and the capture holds a reference to everything else that its launches
// use. It is attached to the graph as a CUDA user object, and so lives as long as the graph does.
#pragma once

#include <set>

#include "cuda/device_memory.hpp"
#include "cuda/loans.hpp"

namespace espalier::detail::cuda {

/// The resources that one stream uses in one capture. The CUDA graph and its executables own this.
class Capture {
 public:
  explicit Capture(DeviceMemory& memory) : memory_(memory), arena_(memory.new_arena()) {}

  /// Every replay rewrites the buffer, so it is marked `replayed` and nothing is cached on it.
  BufferPtr allocate(std::size_t bytes);
  /// Keeps alive the buffers, borrowed memory and kernel that a captured launch uses.
  void hold(const std::vector<StreamOrder::Found>& found, const std::vector<Loans::Owner>& owners);
  /// The base addresses of all the memory that a replay uses.
  std::vector<BufferUse> buffers() const;

  /// This capture's buffer for `Backend::zeroed_counters`.
  BufferPtr zeros;

 private:
  DeviceMemory& memory_;
  SourcePtr arena_;
  std::mutex mutex_;
  std::set<std::shared_ptr<const void>> held_;
  std::set<u64> addresses_;
};

/// The captures on one device.
class Captures {
 public:
  Captures(Driver::Handle context, DeviceMemory& memory) : context_(context), memory_(memory) {}

  /// Null unless the stream is being captured.
  std::shared_ptr<Capture> of(Driver::Handle stream);

  /// Frees the resources of destroyed graphs, on all devices.
  static void collect();

 private:
  Driver::Handle context_;
  DeviceMemory& memory_;
  std::mutex mutex_;
  std::map<std::pair<u64, Driver::Handle>, std::weak_ptr<Capture>> known_;
};

}  // namespace espalier::detail::cuda

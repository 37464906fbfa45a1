// What a graph keeps alive, whoever captures it.
#pragma once

#include <set>

#include "cuda/device_memory.hpp"
#include "cuda/loans.hpp"

namespace espalier::detail::cuda {

/// One stream's part in a capture. The driver's graph and its executable copies own it.
class Capture {
 public:
  explicit Capture(DeviceMemory& memory) : memory_(memory), arena_(memory.new_arena()) {}

  /// Replays write it again, so nothing is ever derived from it and kept.
  BufferPtr allocate(std::size_t bytes);
  /// Takes a share in the buffers, borrowed memory and code that a captured launch uses.
  void hold(const std::vector<StreamOrder::Found>& found, const std::vector<Loans::Owner>& owners);
  /// Of all memory that a replay uses.
  std::vector<u64> addresses() const { return {addresses_.begin(), addresses_.end()}; }

  /// Behind `Backend::zeroed_counters`.
  BufferPtr zeros;

 private:
  DeviceMemory& memory_;
  SourcePtr arena_;
  std::mutex mutex_;
  std::set<std::shared_ptr<const void>> held_;
  std::set<u64> addresses_;
};

/// One device's.
class Captures {
 public:
  Captures(Driver::Handle context, DeviceMemory& memory) : context_(context), memory_(memory) {}

  /// Null unless the stream is being captured.
  std::shared_ptr<Capture> of(Driver::Handle stream);

  /// Lets go of what dead graphs held, on any device.
  static void collect();

 private:
  Driver::Handle context_;
  DeviceMemory& memory_;
  std::mutex mutex_;
  std::map<std::pair<u64, Driver::Handle>, std::weak_ptr<Capture>> known_;
};

}  // namespace espalier::detail::cuda

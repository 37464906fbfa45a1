// Where a GPU's buffers come from: the pool, the caller's allocator, or an arena.
#pragma once

#include <list>

#include "backend/pool.hpp"
#include "cuda/stream_order.hpp"

namespace espalier::detail::cuda {

/// Each buffer shares the ownership of its source.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  /// Null if there is no memory.
  virtual backend::Pool::Block take(std::size_t bytes, Driver::Handle stream) = 0;
  virtual void give(backend::Pool::Block block, bool exported) noexcept = 0;
};
using SourcePtr = std::shared_ptr<MemorySource>;

class DeviceMemory {
 public:
  DeviceMemory(Device device, Driver::Handle context, StreamOrder& order);

  /// The pool, or else the caller's allocator.
  SourcePtr source_for(Driver::Handle stream);
  /// Memory that no other work has used or ever will: its blocks are reused among its own buffers,
  /// and freed together when the last of them and of its other owners has gone.
  SourcePtr new_arena();

  BufferPtr allocate(const SourcePtr& source, std::size_t bytes);
  /// Whether `buffer`, which `allocate` made, came from `source`.
  static bool is_from(const Buffer& buffer, const SourcePtr& source);

  void set_allocator(CudaAllocator allocator);
  /// Frees the pool's empty segments, and whatever had to be put off. False if there was nothing.
  bool empty_cache();

 private:
  class Pooled;
  class Arena;
  class Lent;

  /// A block on its way back to the driver, or else to an allocator.
  struct Leaving {
    backend::Pool::Block memory = {};
    std::shared_ptr<const CudaAllocator> allocator = {};
    Driver::Handle stream = nullptr;
  };

  void* obtain(std::size_t bytes);
  /// Every block comes in by this, and goes out by `release`.
  void admit();
  /// Put off for as long as a capture forbids it.
  void release(Leaving block) noexcept;
  void release_waiting();

  Device device_;
  Driver::Handle context_;
  StreamOrder& order_;
  std::mutex mutex_;
  const std::shared_ptr<Pooled> pool_;
  std::shared_ptr<const CudaAllocator> allocator_;
  /// A place is made for each block as it comes, so that it can go when the host has no memory.
  std::list<Leaving> leaving_, places_;
};

}  // namespace espalier::detail::cuda

// Where a GPU's buffers come from: the pool, the caller's allocator, or an arena.
#pragma once

#include <list>

#include "backend/pool.hpp"
#include "cuda/stream_order.hpp"

namespace espalier::detail::cuda {

/// An allocator. Each buffer keeps the source that it came from alive.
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

  /// The caller's allocator if one is set, and otherwise the pool.
  SourcePtr source_for(Driver::Handle stream);
  /// Makes an arena, whose memory no other work ever uses, as a CUDA graph requires. Blocks are
  /// reused among the arena's own buffers, and all are freed when the arena's last owner is gone.
  SourcePtr new_arena();

  BufferPtr allocate(const SourcePtr& source, std::size_t bytes);
  /// Whether `buffer`, which `allocate` made, came from `source`.
  static bool is_from(const Buffer& buffer, const SourcePtr& source);

  void set_allocator(CudaAllocator allocator);
  /// Frees the pool's empty segments and any blocks whose release was deferred. Returns false if
  /// there were none.
  bool empty_cache();
  CudaMemoryStats stats();

 private:
  class Pooled;
  class Arena;
  class Lent;

  /// A block that is waiting to be returned to `allocator`, or to the driver if that is null.
  struct Leaving {
    backend::Pool::Block memory = {};
    std::shared_ptr<const CudaAllocator> allocator = {};
    Driver::Handle stream = nullptr;
  };

  void* obtain(std::size_t bytes);
  /// Must be called once for each new block, to reserve the list node that `release` will need.
  void admit();
  /// Frees a block, after the work that uses it. This is deferred while a capture forbids it.
  void release(Leaving block) noexcept;
  void release_waiting();

  Device device_;
  Driver::Handle context_;
  StreamOrder& order_;
  std::mutex mutex_;
  const std::shared_ptr<Pooled> pool_;
  std::shared_ptr<const CudaAllocator> allocator_;
  /// `places_` has a spare node for each live block. `release` moves one to `leaving_`, so it works
  /// even when the host is out of memory.
  std::list<Leaving> leaving_, places_;
};

}  // namespace espalier::detail::cuda

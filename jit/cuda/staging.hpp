// Pinned memory through which uploads pass.
//
// The driver does not promise to have read pageable memory when an asynchronous copy returns, and
// it may wait for the stream instead. So the library copies the bytes to pinned memory of its own,
// which it leaves alone until the GPU has read them.
#pragma once

#include <list>

#include "cuda/stream_order.hpp"

namespace espalier::detail::cuda {

/// One device's pinned staging memory.
class Staging {
 public:
  explicit Staging(StreamOrder& order) : order_(order) {}

  /// Queues a copy. The caller may reuse `from` as soon as this returns. It blocks only when
  /// pending uploads fill all 64 MB of staging memory. The device's context must be current.
  void upload(ChosenStream stream, void* to, const void* from, std::size_t bytes);

 private:
  static constexpr std::size_t kChunkBytes = 2 << 20, kMostChunks = 32;

  struct Chunk {
    std::byte* data = nullptr;
    std::size_t used = 0;
    /// Set when the chunk is full. Once this fence has passed, the chunk can be reused.
    StreamOrder::Fence read = {};
  };

  /// Takes a chunk that has room, for this thread's exclusive use. It comes as a list of one, so
  /// that `check_in` can splice it back without allocating.
  std::list<Chunk> check_out();
  void check_in(std::list<Chunk>& one) noexcept;

  StreamOrder& order_;
  std::mutex mutex_;
  /// `full_` has the oldest first.
  std::list<Chunk> open_, full_;
};

}  // namespace espalier::detail::cuda

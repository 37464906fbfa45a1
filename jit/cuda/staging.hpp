// Pinned memory through which uploads pass.
//
// The driver does not promise to have read pageable memory when an asynchronous copy returns, and
// it may wait for the stream instead. So the library copies the bytes to pinned memory of its own,
// which it leaves alone until the GPU has read them.
#pragma once

#include <list>

#include "cuda/stream_order.hpp"

namespace espalier::detail::cuda {

/// One device's.
class Staging {
 public:
  explicit Staging(StreamOrder& order) : order_(order) {}

  /// Queues a copy, after which `from` is free to change. It waits only when earlier uploads that
  /// have yet to run fill all 64 MB. The device's context must be current.
  void upload(ChosenStream stream, void* to, const void* from, std::size_t bytes);

 private:
  static constexpr std::size_t kChunkBytes = 2 << 20, kMostChunks = 32;

  struct Chunk {
    std::byte* data = nullptr;
    std::size_t used = 0;
    /// Set once it is full.
    StreamOrder::Fence read = {};
  };

  /// A chunk with some room, for this thread alone, as a list of one.
  std::list<Chunk> check_out();
  void check_in(std::list<Chunk>& one) noexcept;

  StreamOrder& order_;
  std::mutex mutex_;
  /// `full_` has the oldest first.
  std::list<Chunk> open_, full_;
};

}  // namespace espalier::detail::cuda

// Buffers in the host's memory.
#pragma once

#include "backend/pool.hpp"
#include "core/buffer.hpp"

namespace espalier::detail::cpu {

/// Removes the whole pages in a range from the process. Those of a mapped file come back if they
/// are read again. Others lose their contents.
void discard_pages(void* data, std::size_t bytes);

/// Large buffers come from a pool, and small ones from malloc. The constructor throws
/// `OutOfMemoryError` on failure.
class HostBuffer : public Buffer {
 public:
  explicit HostBuffer(std::size_t size);
  HostBuffer(const HostBuffer&) = delete;
  ~HostBuffer();

 private:
  backend::Pool::Block block_;
};

}  // namespace espalier::detail::cpu

// Buffers in the host's memory.
#pragma once

#include "backend/pool.hpp"
#include "core/buffer.hpp"

namespace espalier::detail::cpu {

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

// Copies within one device, which shield the library from memory that it does not control.
#pragma once

#include <algorithm>
#include <span>

#include "core/buffer.hpp"
#include "espalier/core/dtype.hpp"

namespace espalier::detail::runtime {

/// The two ranges must not overlap.
void copy_bytes(Device device, void* to, const void* from, std::size_t bytes);

/// Copies a buffer into aligned memory that the library owns.
BufferPtr copy_of(const Buffer& buffer, DType dtype);

/// Replaces each repeated buffer with a copy, and skips nulls. Equal values are computed only once,
/// but results must not alias, because the host may write to any of them.
void copy_repeats(std::span<BufferPtr> results);

/// Whether the buffer is aligned well enough for a generated kernel to use it in place.
inline bool is_aligned(const Buffer& buffer, DType dtype) {
  return address(buffer.data) % (buffer.device.is_cuda() ? 16 : size_of(dtype)) == 0;
}

inline bool overlap(const Buffer& a, const Buffer& b) {
  return std::max(address(a.data), address(b.data)) <
         std::min(address(a.data) + a.bytes, address(b.data) + b.bytes);
}

/// Marks the buffer as never to be written again, and returns it. If the host or a CUDA graph can
/// already write to it, returns a copy instead.
BufferPtr frozen(const BufferPtr& buffer, DType dtype);

}  // namespace espalier::detail::runtime

// Copies within one device, which shield the library from memory that it does not control.
#pragma once

#include <algorithm>
#include <span>

#include "core/buffer.hpp"
#include "espalier/core/dtype.hpp"

namespace espalier::detail::runtime {

/// The two must not overlap.
void copy_bytes(Device device, void* to, const void* from, std::size_t bytes);

/// The same elements in aligned memory of the library's own.
BufferPtr copy_of(const Buffer& buffer, DType dtype);

/// Replaces each repeat of a buffer by a copy. Equal values are computed once, but the host may
/// write to each result that it is handed. Nulls are left.
void copy_repeats(std::span<BufferPtr> results);

/// Whether a generated kernel can read and write it where it is.
inline bool is_aligned(const Buffer& buffer, DType dtype) {
  return address(buffer.data) % (buffer.device.is_cuda() ? 16 : size_of(dtype)) == 0;
}

inline bool overlap(const Buffer& a, const Buffer& b) {
  return std::max(address(a.data), address(b.data)) <
         std::min(address(a.data) + a.bytes, address(b.data) + b.bytes);
}

/// The buffer, which nobody may write from now on; or a copy, if somebody already can.
BufferPtr frozen(const BufferPtr& buffer, DType dtype);

}  // namespace espalier::detail::runtime

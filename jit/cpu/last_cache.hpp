// The processor's last level of cache.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail::cpu {

/// How much of it one program can count on.
std::size_t last_cache_bytes();

/// Whether a kernel should write `result` past the caches. A result that they cannot hold will be
/// read from memory in any case, and so its lines need not be fetched before they are overwritten.
bool bypasses_cache(const Buffer& result);

}  // namespace espalier::detail::cpu

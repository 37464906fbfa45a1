// The CPU's last-level cache.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail::cpu {

/// How much of the cache one program can expect to use.
std::size_t last_cache_bytes();

/// Whether a kernel should write `result` with non-temporal stores. A result that is too large for
/// the cache will be read back from memory anyway, so fetching its lines to overwrite them is
/// wasted.
bool bypasses_cache(const Buffer& result);

}  // namespace espalier::detail::cpu

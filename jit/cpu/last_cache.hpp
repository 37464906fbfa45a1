// The CPU's last-level cache.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail::cpu {

/// How much of the cache one program can expect to use.
std::size_t last_cache_bytes();

/// Whether a kernel should write `result` with non-temporal stores. If its results, `bytes_written`
/// in all, are too large for the cache, they will be read back from memory anyway. Fetching their
/// lines to overwrite them is then wasted.
bool bypasses_cache(const Buffer& result, std::size_t bytes_written);

}  // namespace espalier::detail::cpu

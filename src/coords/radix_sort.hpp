// The radix sort that the CPU uses for coordinates.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail {

/// Implements `sort_entries` for `count` ≥ 1. It is stable: entries of one voxel keep their order.
BufferPtr radix_sort(BufferPtr entries, i64 count);

}  // namespace espalier::detail

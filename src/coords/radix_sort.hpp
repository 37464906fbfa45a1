// The CPU's sort.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail {

/// As `sort_entries`, of at least one. Those that have the same place keep their order.
BufferPtr radix_sort(BufferPtr entries, i64 count);

}  // namespace espalier::detail

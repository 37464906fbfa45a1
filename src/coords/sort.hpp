// Sorting entries, on either device.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail {

/// Sorts `count` records of `kernels::Entry`, which must arrive in row order. Consumes the buffer.
BufferPtr sort_entries(BufferPtr entries, i64 count);

/// The row of each entry, as int32.
BufferPtr rows_listed(const Buffer& entries, i64 count);

}  // namespace espalier::detail

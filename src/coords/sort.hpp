// Sorting entries, on either device.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail {

/// Sorts `count` of `kernels::Entry`, which come in order of their rows. The buffer is given up.
BufferPtr sort_entries(BufferPtr entries, i64 count);

/// int32: the row of each entry.
BufferPtr rows_listed(const Buffer& entries, i64 count);

}  // namespace espalier::detail

// Prefix sums, on either device.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail {

/// An exclusive prefix sum of byte flags. It returns `count` + 1 int32 values, the last the total.
BufferPtr count_before(const Buffer& flags, i64 count);

/// The same exclusive prefix sum, of int32 values.
BufferPtr sum_before(const Buffer& values, i64 count);

}  // namespace espalier::detail

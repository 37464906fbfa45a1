// Prefix sums, on either device.
#pragma once

#include "core/buffer.hpp"

namespace espalier::detail {

/// `count` + 1 int32: how many of the flags before each are set, and last how many in all.
BufferPtr count_before(const Buffer& flags, i64 count);

/// Likewise for the sums of int32 values.
BufferPtr sum_before(const Buffer& values, i64 count);

}  // namespace espalier::detail

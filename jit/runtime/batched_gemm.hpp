// Runs the CPU's kernel for a batch of matrix products.
#pragma once

#include "core/buffer.hpp"
#include "core/numbers.hpp"

namespace espalier::detail::runtime {

/// Multiplies float32 [items, m, k] by [items, k, n].
BufferPtr batched_gemm(const Buffer& left, const Buffer& right, i64 items, i64 m, i64 k, i64 n);

}  // namespace espalier::detail::runtime

// Finding neighbours on the CPU without a search.
#pragma once

#include "coords/survey.hpp"
#include "core/buffer.hpp"

namespace espalier::detail {

/// Fills `sources` as `kernels::FindNeighbors` does. Sorted entries come a plane of equal x at a
/// time, so a dense slab of the few planes that a kernel spans can slide along with them, and each
/// tap is one load from it. Returns false, having done nothing, if `hull` is too wide to repay
/// that.
bool find_in_slab(const Buffer& entries, i64 rows, const Bounds& hull, Int3 kernel, Int3 dilation,
                  int* sources);

}  // namespace espalier::detail

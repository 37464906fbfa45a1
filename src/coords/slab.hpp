// Finding neighbours on the CPU without a search.
#pragma once

#include "coords/survey.hpp"
#include "core/buffer.hpp"

namespace espalier::detail {

/// Fills `sources` as `kernels::FindNeighbors` does. Sorted entries arrive one plane of equal x at
/// a time. So a dense lookup grid (a slab) of the few planes that the convolution spans can slide
/// along with them, and each tap costs one load. Returns false, having done nothing, if `hull` is
/// too wide for that to pay off.
bool find_in_slab(const Buffer& entries, i64 rows, const Bounds& hull, Int3 kernel, Int3 dilation,
                  int* sources);

}  // namespace espalier::detail

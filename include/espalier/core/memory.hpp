// The memory that the library keeps for reuse.
#pragma once

namespace espalier {

/// Returns the cached host memory of freed tensors to the system. `cuda_empty_cache` does the same
/// for a GPU.
void cpu_empty_cache();

}  // namespace espalier

// The memory that the library keeps for reuse.
#pragma once

namespace espalier {

/// Gives the host memory that freed tensors have left back to the system. `cuda_empty_cache` does
/// the same for a GPU.
void cpu_empty_cache();

}  // namespace espalier

// Single ops whose cost on a GPU has the same causes as on the CPU: see bench/ops.py.
#pragma once

#include "workloads.hpp"

namespace bench {

/// Each has about 32 numbers for each voxel.
const std::vector<Workload>& single_ops();

}  // namespace bench

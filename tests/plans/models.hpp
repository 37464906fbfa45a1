// The work whose kernels are recorded.
#pragma once

#include <vector>

#include "workloads.hpp"

namespace plans {

/// The benchmarks, the examples' networks and TRELLIS.2's models at their published widths.
std::vector<bench::Workload> models();

}  // namespace plans

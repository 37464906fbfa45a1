// What is timed on a set of voxels.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "statements.hpp"

namespace bench {

using Results = std::vector<es::Tensor>;
/// Queues the work once, into new results.
using Job = std::function<Results()>;

struct Workload {
  std::string name;
  std::string work;
  /// Makes the operands. It is not timed, and neither is the job's first run.
  std::function<Job(Operands&)> prepare;
  bool uses_voxels = true;
};

const std::vector<Workload>& workloads();
/// Those that are sized for a GPU, and so run only when they are named.
const std::vector<Workload>& large_workloads();

}  // namespace bench

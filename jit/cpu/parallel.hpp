// The one place where the library uses threads.
#pragma once

#include "core/numbers.hpp"

namespace espalier::detail::cpu {

/// Follows `OMP_NUM_THREADS`, `omp_set_num_threads` and the affinity mask.
int thread_count();

void run_in_parallel(i64 count, void (*call)(const void* body, i64 index), const void* body);

/// Calls `body(index)` for each index below `count`, in any order. The first exception is rethrown.
template <class Body>
void parallel_for(i64 count, const Body& body) {
  if (count == 1) return body(0);
  run_in_parallel(
      count, [](const void* erased, i64 index) { (*static_cast<const Body*>(erased))(index); },
      &body);
}

}  // namespace espalier::detail::cpu

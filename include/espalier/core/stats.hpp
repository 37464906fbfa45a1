// Counters of the work that the library has done.
#pragma once

#include <cstdint>

namespace espalier {

/// Totals over all threads and devices since the process began. Subtract two readings.
struct Stats {
  std::int64_t launches = 0;    ///< Kernels run, those that build maps and pack weights included.
  std::int64_t compiles = 0;    ///< Kernels compiled: found neither in memory nor on disk.
  std::int64_t map_builds = 0;  ///< Broadcast, convolution and pooling maps built.
};

/// Returns the current totals.
Stats stats();

}  // namespace espalier

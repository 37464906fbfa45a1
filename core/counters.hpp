// The counters behind `stats()`.
#pragma once

#include <atomic>
#include <cstdint>

namespace espalier::detail {

struct Counters {
  std::atomic<std::int64_t> launches, compiles, map_builds;
  /// Kernels that were not in memory, whether they were then compiled or found on disk.
  std::atomic<std::int64_t> loads;
};

extern constinit Counters counters;

}  // namespace espalier::detail

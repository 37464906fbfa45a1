// The counters behind `stats()`.
#pragma once

#include <atomic>
#include <cstdint>

namespace espalier::detail {

struct Counters {
  std::atomic<std::int64_t> launches, compiles, map_builds;
};

extern constinit Counters counters;

}  // namespace espalier::detail

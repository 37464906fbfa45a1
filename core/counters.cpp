#include "core/counters.hpp"

#include "espalier/core/stats.hpp"

namespace espalier {

constinit detail::Counters detail::counters{};

Stats stats() {
  return {detail::counters.launches, detail::counters.compiles, detail::counters.map_builds};
}

}  // namespace espalier

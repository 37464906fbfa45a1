#include "sweep.hpp"

#include <algorithm>
#include <cstdio>
#include <vector>

#include "runtime/tuner.hpp"

namespace bench {

void print_sweep(const std::string& name, Rotation& rotation, int turns) {
  std::vector<double> times;
  for (int choice = 0;; ++choice) {
    const es::detail::runtime::ForcedTiling forced(choice);
    rotation.run_one();
    if (forced.shape().empty()) break;
    times.push_back(rotation.median_seconds(turns));
    std::printf("%-19s %10.4f ms  %s%s\n", name.c_str(), 1e3 * times.back(), forced.shape().c_str(),
                choice == 0 ? " (default)" : "");
  }
  if (times.empty()) {
    std::printf("%-19s has no tile shapes to choose from\n", name.c_str());
  } else {
    std::printf("%-19s the default takes %.2f times as long as the best\n", name.c_str(),
                times.front() / std::ranges::min(times));
  }
  std::fflush(stdout);
}

}  // namespace bench

#include "oracle/compression.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace oracle {

Array quantize(const Array& x, const Array& scale, const Array& zero, double least) {
  const auto steps = [](double quotient) {
    return std::isnan(quotient) ? 0.0 : std::nearbyint(static_cast<float>(quotient));
  };
  return map([=](double q) { return std::clamp(q, least, least + 255) + 0.0; },
             map(steps, x / scale) + zero);
}

Array prune_fours(const Array& x) {
  Array pruned = x;
  for (std::size_t first = 0; first < x.values.size(); first += 4) {
    std::array order{first, first + 1, first + 2, first + 3};
    std::ranges::stable_sort(order, {}, [&](std::size_t at) { return -std::abs(x.values[at]); });
    pruned.values[order[2]] = pruned.values[order[3]] = 0;
  }
  return pruned;
}

}  // namespace oracle

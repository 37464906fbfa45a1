#include "codegen/fusion.hpp"

#include <algorithm>
#include <iterator>

namespace espalier::detail::codegen {

Fusion Fusion::followed_by(const Fusion& next) const {
  Fusion both{.results = next.results, .anchor = anchor};
  std::ranges::set_union(computed, next.computed, std::back_inserter(both.computed));
  std::ranges::set_union(loaded, next.loaded, std::back_inserter(both.loaded));
  for (const Result& result : results) std::erase(both.loaded, result.step);
  return both;
}

}  // namespace espalier::detail::codegen

#include "models/trellis/mesh/mesh.hpp"

#include <algorithm>
#include <cstdint>

namespace espalier::models::trellis {

std::vector<int> twins_of(const Mesh& mesh) {
  std::vector<std::pair<std::uint64_t, int>> edges(3 * mesh.faces.size());
  for (int side = 0; side < std::ssize(edges); ++side) {
    const auto [low, high] = std::minmax({mesh.tail(side), mesh.head(side)});
    edges[side] = {std::uint64_t(low) << 32 | high, side};
  }
  std::ranges::stable_sort(edges, {}, &std::pair<std::uint64_t, int>::first);

  std::vector<int> twins(edges.size(), kJunction);
  for (std::size_t first = 0, end = 0; first < edges.size(); first = end) {
    while (end < edges.size() && edges[end].first == edges[first].first) ++end;
    const int one = edges[first].second, other = edges[end - 1].second;
    if (end - first == 1) twins[one] = kBorder;
    if (end - first == 2) twins[one] = other, twins[other] = one;
  }
  return twins;
}

Bounds bounds_of(const std::vector<glm::vec3>& points) {
  Bounds bounds;
  for (const glm::dvec3 point : points)
    bounds = {glm::min(bounds.low, point), glm::max(bounds.high, point)};
  return bounds;
}

}  // namespace espalier::models::trellis

// Finding the points of the integer lattice that lie in or near a flat triangle.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <glm/glm.hpp>

namespace espalier::models::trellis {

using Flat = std::array<glm::dvec2, 3>;

/// Calls `visit(x, y, weights)` for each lattice point in the triangle, with its barycentric
/// weights. A point on an edge that two triangles share goes to exactly one of them.
template <class Visit>
void for_each_inside(const Flat& triangle, const Visit& visit) {
  std::array order{0, 1, 2};
  std::ranges::sort(order, {}, [&](int corner) { return triangle[corner].y; });
  const int low = order[0], middle = order[1], high = order[2];
  for (int y = int(std::floor(triangle[low].y)) + 1; y <= triangle[high].y; ++y) {
    // An edge is always followed from its lower end, so that both its triangles get the same x.
    const auto crossing = [&](int from, int to) {
      const double t = (y - triangle[from].y) / (triangle[to].y - triangle[from].y);
      glm::dvec3 weights(0);
      weights[from] = 1 - t, weights[to] = t;
      return std::pair{triangle[from].x + t * (triangle[to].x - triangle[from].x), weights};
    };
    auto left = crossing(low, high);
    auto right = y <= triangle[middle].y ? crossing(low, middle) : crossing(middle, high);
    if (left.first > right.first) std::swap(left, right);
    for (int x = int(std::floor(left.first)) + 1; x <= right.first; ++x)
      visit(x, y, mix(left.second, right.second, (x - left.first) / (right.first - left.first)));
  }
}

/// Calls `visit(x, y)` for each lattice point that is within `reach` of the triangle along both
/// axes.
template <class Visit>
void for_each_near(const Flat& triangle, double reach, const Visit& visit) {
  const auto [lowest, highest] = std::minmax({triangle[0].y, triangle[1].y, triangle[2].y});
  for (int y = int(std::ceil(lowest - reach)); y <= highest + reach; ++y) {
    double left = HUGE_VAL, right = -HUGE_VAL;
    for (int corner = 0; corner < 3; ++corner) {
      glm::dvec2 from = triangle[corner], to = triangle[(corner + 1) % 3];
      if (from.y > to.y) std::swap(from, to);
      if (to.y < y - reach || from.y > y + reach) continue;
      const auto x_at = [&](double level) {
        return std::lerp(from.x, to.x, (level - from.y) / (to.y - from.y));
      };
      const double start = from.y < y - reach ? x_at(y - reach) : from.x;
      const double end = to.y > y + reach ? x_at(y + reach) : to.x;
      left = std::min({left, start, end}), right = std::max({right, start, end});
    }
    if (left > right) continue;
    for (int x = int(std::ceil(left - reach)); x <= right + reach; ++x) visit(x, y);
  }
}

/// The sum of a triangle's corners, or of values at them, by barycentric weights.
template <class T>
T blend(const std::array<T, 3>& corners, glm::dvec3 weights) {
  using Real = typename T::value_type;
  return corners[0] * Real(weights[0]) + corners[1] * Real(weights[1]) +
         corners[2] * Real(weights[2]);
}

}  // namespace espalier::models::trellis

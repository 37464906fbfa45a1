#include "points.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace demo {
namespace {

/// Sorted, and each once.
std::vector<Cell> cells_of(const std::vector<Vec3>& points, int resolution) {
  // The extremes fall on the centres of voxels, so that points on a lattice keep their spacing.
  const Bounds bounds = bounds_of(points);
  const double scale = bounds.longest() > 0 ? (resolution - 1) / bounds.longest() : 0;
  const auto nearest = [](Vec3 p) {
    return Cell{int(std::lround(p.x)), int(std::lround(p.y)), int(std::lround(p.z))};
  };

  std::vector<Cell> cells(points.size());
  std::ranges::transform(points, cells.begin(),
                         [&](Vec3 point) { return nearest(scale * (point - bounds.low)); });
  std::ranges::sort(cells);
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
  return cells;
}

/// The offsets from `at` to the cells within `reach` along each axis, itself included.
std::vector<Vec3> around(const std::vector<Cell>& cells, Cell at, int reach) {
  std::vector<Vec3> offsets;
  for (int x = -reach; x <= reach; ++x) {
    for (int y = -reach; y <= reach; ++y) {
      const Cell first{at[0] + x, at[1] + y, at[2] - reach},
          last{first[0], first[1], at[2] + reach};
      for (auto c = std::ranges::lower_bound(cells, first); c != cells.end() && *c <= last; ++c) {
        offsets.push_back({1. * x, 1. * y, 1. * ((*c)[2] - at[2])});
      }
    }
  }
  return offsets;
}

/// The direction in which points spread least, by inverse iteration on their covariance. Where
/// they lie on a line or alone, it is as near to upwards as it can be.
Vec3 normal_of(const std::vector<Vec3>& points) {
  Vec3 mean;
  for (const Vec3 point : points) mean = mean + 1. / double(points.size()) * point;
  Vec3 a{0.2, 0, 0}, b{0, 0.1, 0}, c{0, 0, 0.2};
  for (const Vec3 point : points) {
    const Vec3 d = point - mean;
    a = a + d.x * d;
    b = b + d.y * d;
    c = c + d.z * d;
  }
  Vec3 normal{0.1, 1, 0.2};
  for (int step = 0; step < 8; ++step) {
    normal = unit(normal.x * cross(b, c) + normal.y * cross(c, a) + normal.z * cross(a, b));
  }
  return normal;
}

}  // namespace

Bounds bounds_of(const std::vector<Vec3>& points) {
  Bounds bounds;
  for (const Vec3 point : points) bounds.add(point);
  return bounds;
}

Bounds bulk_of(const std::vector<Vec3>& points) {
  Bounds bounds;
  std::vector<double> along(points.size());
  const std::size_t strays = points.size() / 20;
  for (const auto axis : {&Vec3::x, &Vec3::y, &Vec3::z}) {
    std::ranges::transform(points, along.begin(), axis);
    std::ranges::sort(along);
    bounds.low.*axis = along[strays];
    bounds.high.*axis = along[along.size() - 1 - strays];
  }
  return bounds;
}

bool is_flat(const std::vector<Vec3>& points, double Vec3::*axis) {
  Vec3 size = bulk_of(points).size();
  const double thickness = std::exchange(size.*axis, HUGE_VAL);
  return thickness < 0.35 * std::min({size.x, size.y, size.z});
}

int fitting_resolution(const std::vector<Vec3>& points) {
  // While a surface is sampled finely enough, its voxels hold several points each.
  constexpr int kCoarsest = 16;
  int resolution = kMaxResolution;
  while (resolution > kCoarsest && 2 * cells_of(points, resolution).size() > points.size()) {
    resolution = std::max(resolution * 3 / 4, kCoarsest);
  }
  return resolution;
}

std::vector<Voxel> with_normals(const std::vector<Cell>& cells) {
  std::vector<Voxel> voxels;
  for (const Cell cell : cells) {
    // Points have no outside, so a normal takes the side that the picture shows.
    const Vec3 normal = normal_of(around(cells, cell, 2));
    voxels.push_back({cell, dot(normal, {-0.45, 0.4, 1}) < 0 ? -1 * normal : normal});
  }
  return voxels;
}

std::vector<Voxel> voxelize(const std::vector<Vec3>& points, int resolution) {
  return with_normals(cells_of(points, resolution));
}

}  // namespace demo

#include "voxelize.hpp"

#include <algorithm>
#include <cmath>

namespace demo {
namespace {

/// The cells from `low` up to, but not including, `high`.
struct Box {
  Cell low, high;
};

Vec3 point(Cell cell) { return {double(cell[0]), double(cell[1]), double(cell[2])}; }

/// Two convex shapes meet unless some axis separates them. For a triangle and a box it is enough to
/// try the box's axes, the triangle's normal, and the nine cross products of their edges.
bool meets(const Triangle& triangle, const Box& box) {
  const Vec3 half = 0.5 * (point(box.high) - point(box.low)), centre = point(box.low) + half;
  const Vec3 a = triangle[0] - centre, b = triangle[1] - centre, c = triangle[2] - centre;
  const auto separates = [&](Vec3 axis) {
    const double reach = dot(half, {std::abs(axis.x), std::abs(axis.y), std::abs(axis.z)});
    const auto [least, most] = std::minmax({dot(a, axis), dot(b, axis), dot(c, axis)});
    return least > reach || most < -reach;
  };

  if (separates(cross(b - a, c - a))) return false;
  for (const Vec3 axis : {Vec3{1, 0, 0}, Vec3{0, 1, 0}, Vec3{0, 0, 1}}) {
    if (separates(axis)) return false;
    for (const Vec3 edge : {b - a, c - b, a - c}) {
      if (separates(cross(axis, edge))) return false;
    }
  }
  return true;
}

/// Halves the box until it is one cell, so that a triangle costs its area and not its box's volume.
void collect(const Triangle& triangle, Vec3 normal, const Box& box, std::vector<Voxel>& hits) {
  if (!meets(triangle, box)) return;
  const auto length = [&](int axis) { return box.high[axis] - box.low[axis]; };
  const int axis = std::max({0, 1, 2}, [&](int a, int b) { return length(a) < length(b); });
  if (length(axis) == 1) {
    hits.push_back({box.low, normal});
    return;
  }
  Box lower = box, upper = box;
  lower.high[axis] = upper.low[axis] = box.low[axis] + length(axis) / 2;
  collect(triangle, normal, lower, hits);
  collect(triangle, normal, upper, hits);
}

Box box_around(const Triangle& triangle) {
  Bounds bounds;
  for (const Vec3 corner : triangle) bounds.add(corner);
  const auto cell = [](Vec3 p) { return Cell{int(p.x), int(p.y), int(p.z)}; };
  return {cell(bounds.low), cell(bounds.high + Vec3{1, 1, 1})};
}

}  // namespace

std::vector<Voxel> voxelize(const std::vector<Triangle>& mesh, int resolution) {
  Bounds bounds;
  for (const Triangle& triangle : mesh) {
    for (const Vec3 corner : triangle) bounds.add(corner);
  }
  // The margin keeps the outermost vertices strictly inside the grid.
  constexpr double kMargin = 0.01;
  const Vec3 middle = 0.5 * point({resolution, resolution, resolution});
  const double scale = (resolution - kMargin) / bounds.longest();

  std::vector<Voxel> hits;
  for (Triangle triangle : mesh) {
    for (Vec3& corner : triangle) corner = middle + scale * (corner - bounds.centre());
    const Vec3 normal = unit(cross(triangle[1] - triangle[0], triangle[2] - triangle[0]));
    collect(triangle, normal, box_around(triangle), hits);
  }

  std::ranges::stable_sort(hits, {}, &Voxel::cell);
  std::vector<Voxel> voxels;
  for (const Voxel& hit : hits) {
    if (voxels.empty() || voxels.back().cell != hit.cell) voxels.push_back({hit.cell, {}});
    voxels.back().normal = voxels.back().normal + hit.normal;
  }
  for (Voxel& voxel : voxels) voxel.normal = unit(voxel.normal);
  return voxels;
}

}  // namespace demo

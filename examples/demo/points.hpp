// From points to the voxels that hold them. There must be a point, and all must be finite.
#pragma once

#include <vector>

#include "voxelize.hpp"

namespace demo {

inline constexpr int kMaxResolution = 1024;

Bounds bounds_of(const std::vector<Vec3>& points);
/// Without the few outermost points on each side, since a scan has strays far from all else.
Bounds bulk_of(const std::vector<Vec3>& points);
/// Whether the bulk is much thinner along one axis than along the others, as a scan is.
bool is_flat(const std::vector<Vec3>& points, double Vec3::*axis);

/// The finest at which the voxels still join up.
int fitting_resolution(const std::vector<Vec3>& points);

/// Gives each of the sorted cells the normal of the plane through those around it.
std::vector<Voxel> with_normals(const std::vector<Cell>& cells);

/// Fits the points into a cubic grid, and gives every voxel that holds one, sorted.
std::vector<Voxel> voxelize(const std::vector<Vec3>& points, int resolution);

}  // namespace demo

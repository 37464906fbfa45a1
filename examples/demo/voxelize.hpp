// From triangles to the voxels that they touch.
#pragma once

#include <array>
#include <vector>

#include "mesh.hpp"

namespace demo {

using Cell = std::array<int, 3>;

struct Voxel {
  Cell cell;
  Vec3 normal;  ///< Of the surface in it.

  Vec3 centre() const { return {cell[0] + 0.5, cell[1] + 0.5, cell[2] + 0.5}; }
};

/// Fits the mesh into a cubic grid, and gives every voxel that a triangle meets, sorted.
std::vector<Voxel> voxelize(const std::vector<Triangle>& mesh, int resolution);

}  // namespace demo

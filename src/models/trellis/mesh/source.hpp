// What a `SourceMesh` holds, and how its space relates to a grid.
#pragma once

#include "espalier/models/trellis/mesh.hpp"
#include "models/trellis/mesh/dual_grid.hpp"

namespace espalier::models::trellis {

/// From the voxels of a grid to the space of the mesh that it holds.
glm::dmat4 placement_of(const Frame& frame, int resolution);

struct SourceMesh::Content {
  /// In the mesh's own space.
  Mesh mesh;
  /// The cube just around the mesh.
  Frame frame = {};
  /// Empty if the mesh has no materials.
  Paint paint = {};

  Mesh in_grid(int resolution) const;
  /// The mesh in the grid of these voxels. It throws if the mesh lies outside their frame.
  Mesh among(const Voxels& voxels) const;
};

}  // namespace espalier::models::trellis

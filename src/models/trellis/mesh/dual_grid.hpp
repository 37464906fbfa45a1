// Converting between meshes and TRELLIS.2's flexible dual grids.
//
// A dual grid records each edge of the voxel grid that the surface crosses. The four voxels around
// such an edge each have a vertex, and those four make a quad. It needs no inside or outside, so a
// surface may be open.
#pragma once

#include <functional>

#include "espalier/models/trellis/vae.hpp"
#include "models/trellis/mesh/mesh.hpp"

namespace espalier::models::trellis {

/// The material at the point of a face that has these barycentric weights, averaged over about a
/// voxel. `area` is the face's, in voxels.
using Paint = std::function<Material(std::size_t face, glm::dvec3 weights, float area)>;

struct Voxelized {
  DualGrid surface;
  /// [6]: the mean material at the crossings of each voxel's edges, if there is a `Paint`.
  SparseTensor material;
};

/// The mesh lies within the cube from 0 to `resolution`. The results are on the CPU, and sorted.
Voxelized to_dual_grid(const Mesh& mesh, int resolution, const Paint& paint = {});

/// Returns the first item's triangles, which face either way. Each quad is split along the diagonal
/// with the larger product of `quad_lerp` or, without that, the one that folds it less.
Mesh to_triangles(const DualGrid& grid);

}  // namespace espalier::models::trellis

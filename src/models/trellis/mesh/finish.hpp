// From a dual grid's triangles and a material on its voxels to a textured model.
#pragma once

#include "espalier/models/trellis/picture.hpp"
#include "models/trellis/mesh/mesh.hpp"

namespace espalier::models::trellis {

/// Turns neighbouring faces the same way, and outwards. Drops specks, and fills pinholes. Both are
/// measured against `resolution`, the size of the grid.
Mesh repaired(Mesh mesh, int resolution);

/// Returns a mesh with at most `faces` faces, all of which have an area.
Mesh simplified(Mesh mesh, std::size_t faces);

/// A place in a square texture for each corner of each face, in texels.
struct Atlas {
  int size;
  std::vector<std::array<glm::vec2, 3>> corners;
};

/// The number of texels around each chart that belong to it.
inline constexpr int kChartMargin = 2;

/// Cuts the mesh into charts that are nearly flat, and lays those out at one scale.
Atlas unwrap(const Mesh& mesh, int size);

/// Textures as glTF has them. The second holds roughness in green and metallic in blue.
struct Textures {
  Picture base_color, metallic_roughness;
};

/// Samples the first item of `material` at each texel's point of the surface. A texel outside the
/// charts takes the nearest one's value, so that filtering shows no seams.
Textures bake(const Mesh& mesh, const Atlas& atlas, const SparseTensor& material);

}  // namespace espalier::models::trellis

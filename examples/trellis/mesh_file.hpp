// A mesh from a file, placed in a grid of voxels.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "trellis/mesh/dual_grid.hpp"
#include "trellis/picture.hpp"

namespace trellis {

/// From the voxels of a grid, in which z is up, to the cube from -½ to ½ in which y is up.
glm::dmat4 grid_to_cube(int resolution);

/// A file has y up. Its mesh is centred in the grid, scaled to fill it, and turned so that z is up.
class MeshFile {
 public:
  /// Only a `painted` mesh reads its textures, and has `material_at`.
  MeshFile(const std::string& path, int resolution, bool painted = false);

  /// Vertices that coincide are merged.
  const Mesh& mesh() const { return mesh_; }
  /// From the grid back to the file's frame.
  const glm::dmat4& placement() const { return placement_; }

  Material material_at(std::size_t face, glm::dvec3 weights) const;

  /// float32 [vertices, 4] as (item, x, y, z), in voxels.
  es::Tensor positions() const;
  /// Writes a binary PLY in the file's frame. `material` is bytes [vertices, 6].
  void save_ply(const std::string& path, const es::Tensor& material) const;

  /// What the file says of a material.
  struct Surface;

 private:
  struct Painting {
    std::shared_ptr<const Surface> surface;
    std::array<glm::vec2, 3> color_uv, finish_uv;
    std::array<glm::vec4, 3> colors;
  };

  Mesh mesh_;
  std::vector<glm::vec3> in_file_;
  std::vector<Painting> paintings_;
  glm::dmat4 placement_;
};

}  // namespace trellis

// What the pipelines read and write. TRELLIS.2's space is the cube from -½ to ½, with z up.
#pragma once

#include <array>
#include <espalier/espalier.hpp>
#include <string>
#include <vector>

#include "../demo/mesh.hpp"
#include "trellis/vae.hpp"

namespace trellis {

/// A mesh whose file has y up.
class Mesh {
 public:
  explicit Mesh(const std::string& path);

  /// The voxels that it crosses, each with a vertex at its centre and one crossed edge, the nearest
  /// to its normal. That stands in for o_voxel's dual grid, and is coarser.
  DualGrid rough_dual_grid(int resolution, es::Device device) const;

  /// float32 [vertices, 4] as (item, x, y, z), in voxels.
  es::Tensor positions(int resolution) const;

  /// A binary PLY of the mesh as it was read. `material` is [vertices, 6].
  void save(const std::string& path, const es::Tensor& material) const;

 private:
  demo::Vec3 in_cube(demo::Vec3 vertex) const;

  std::vector<demo::Vec3> vertices_;
  std::vector<std::array<int, 3>> faces_;
  demo::Bounds bounds_;
};

/// From integers [N, 3] or [N, 4] in .npy, or `coords` in .safetensors; any other file is a mesh.
es::CoordinateSet read_coords(const std::string& path, int grid);

/// A safetensors file of `coords`, `vertices` and `intersected`.
DualGrid read_dual_grid(const std::string& path, int resolution, es::Device device);
void save_dual_grid(const std::string& path, const DualGrid& grid);

/// A PLY with a point at each voxel's centre. The channels are a dual grid's vertices, or the six
/// of a material.
void save_voxels(const std::string& path, const es::SparseTensor& voxels, int resolution);

/// A PNG of the first item: in a material's base colour, or else in clay.
void draw(const std::string& path, const es::SparseTensor& voxels);

}  // namespace trellis

// An object as voxels, which TRELLIS.2 calls an O-Voxel, and the files that hold them.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "espalier/models/trellis/picture.hpp"
#include "espalier/models/trellis/vae.hpp"

namespace espalier::models::trellis {

/// The cube that a grid fills in a mesh's space, given by its `centre` and its `side`. A mesh has y
/// up, and a grid has z up.
struct Frame {
  std::array<double, 3> centre{};
  double side = 1;
};

/// The channels of a material. Each is from 0 to 1, and the colour is in sRGB.
inline constexpr std::array kMaterial{"red", "green", "blue", "metallic", "roughness", "alpha"};

/// An object's shape, and optionally its material.
struct Voxels {
  /// The voxels that the surface crosses.
  DualGrid surface;
  /// [N, 6] on the surface's voxels, with the channels of `kMaterial`. It is undefined if the
  /// object has only a shape.
  SparseTensor material = {};
  /// The grid's side, in voxels.
  int resolution = 0;
  /// The grid's place in the mesh's space. Without one, a new mesh fills the cube from -½ to ½, and
  /// `paint` places a mesh as `voxelize` does.
  std::optional<Frame> frame = {};
};

/// Renders the first item from four sides. Voxels without a material get a plain clay colour.
Picture preview(const Voxels& voxels);

/// The content of a .npz or .vxz file of TRELLIS.2's o-voxel library.
struct VoxelFile {
  /// int32 [N, 3], from 0 to 65,535.
  Tensor coords;
  /// The per-voxel arrays by name, each with N rows. In a .vxz file they are uint8 [N, channels].
  std::map<std::string, Tensor> attributes;
};

/// Returns whether the path ends in .npz or .vxz.
bool is_voxel_file(const std::string& path);
/// Reads a .npz or .vxz file.
VoxelFile read_voxel_file(const std::string& path);
/// Writes a .npz or .vxz file, as the suffix says. The .vxz format reorders the rows.
void write_voxel_file(const std::string& path, const VoxelFile& content);

/// Reads the attributes `dual_vertices` (or `vertices`) and `intersected`, and, if the file has
/// them, `base_color`, `metallic`, `roughness` and `alpha`. A file does not record its resolution.
/// By default it is the least power of two that holds the voxels.
Voxels read_voxels(const std::string& path, int resolution = 0);
/// Writes the first item with those attributes. They are bytes, so each vertex is moved into its
/// own voxel, and `quad_lerp` and the frame are not kept.
void write_voxels(const std::string& path, const Voxels& voxels);

}  // namespace espalier::models::trellis

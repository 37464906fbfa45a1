// What the pipelines read and write. TRELLIS.2's space is the cube from -½ to ½, with z up.
#pragma once

#include <array>
#include <espalier/espalier.hpp>
#include <string>

#include "trellis/vae.hpp"

namespace trellis {

inline constexpr std::array kMaterial{"red", "green", "blue", "metallic", "roughness", "alpha"};

Dense as_bytes(const Dense& material);

/// From integers [N, 3] or [N, 4] in .npy, or `coords` in .safetensors; any other file is a mesh.
es::CoordinateSet read_coords(const std::string& path, int grid);

/// A safetensors file of `coords`, `vertices` and `intersected`.
DualGrid read_dual_grid(const std::string& path, int resolution);
void save_dual_grid(const std::string& path, const DualGrid& grid);

/// A PLY with a point at each voxel's centre. The channels are a dual grid's vertices, or the six
/// of a material.
void save_voxels(const std::string& path, const es::SparseTensor& voxels, int resolution);

/// A PNG of the first item: in a material's base colour, or else in clay.
void draw(const std::string& path, const es::SparseTensor& voxels);

}  // namespace trellis

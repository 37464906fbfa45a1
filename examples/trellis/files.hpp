// The files that only the program reads and writes.
#pragma once

#include "options.hpp"

/// From integers [N, 3] or [N, 4] in .npy, or `coords` in .safetensors; any other file is a mesh.
es::CoordinateSet read_coords(const std::string& path, int grid);

/// One of o-voxel's files, or a safetensors file of `coords`, `vertices` and `intersected`.
trellis::DualGrid read_dual_grid(const std::string& path);
void save_dual_grid(const std::string& path, const trellis::DualGrid& grid);

/// A PLY with a point at each voxel's centre, in the cube from -½ to ½. The channels are a dual
/// grid's vertices, or the six of a material.
void save_points(const std::string& path, const es::SparseTensor& voxels, int resolution);

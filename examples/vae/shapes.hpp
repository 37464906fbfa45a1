// The data: meshes, turned at random and voxelised.
#pragma once

#include <espalier/espalier.hpp>
#include <vector>

#include "../demo/voxelize.hpp"

namespace es = espalier;

namespace vae {

using Mesh = std::vector<demo::Triangle>;
using Cells = std::vector<demo::Cell>;

Cells cells_of(const Mesh& mesh, int resolution);
Cells cells_of(const es::CoordinateSet& voxels);

/// Each mesh under `turns` rotations, which are drawn uniformly.
std::vector<Cells> turned(const std::vector<Mesh>& meshes, int turns, int resolution,
                          es::Generator& generator);

/// `count` of the shapes, each under one of the cube's 48 symmetries and shifted among the blocks.
std::vector<Cells> draw_batch(const std::vector<Cells>& shapes, int count,
                              es::Generator& generator);

/// A 1 at each voxel, and an item for each shape, on the default device.
es::SparseTensor occupancy(const std::vector<Cells>& shapes);

}  // namespace vae

// Writing points and voxels as binary PLY. Files are written atomically.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "espalier/io/points.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {

/// Writes a vertex for each point, with the cloud's origin added back to its position.
/// `cloud.columns` may be empty.
void save_ply(const std::string& path, const PointCloud& cloud);

/// How `save_ply` places and names voxels.
struct SavePlyOptions {
  /// The size of a voxel, in the file's units.
  Float3 voxel_size = 1;
  /// The lowest corner of voxel (0, 0, 0).
  std::array<double, 3> origin{};
  /// A name for each channel, or none. Viewers show "red", "green" and "blue" as a colour.
  std::vector<std::string> channels = {};
};

/// Writes a vertex for each voxel: its centre, its features, and last its `item`. An int64 feature
/// is written as a double, and refused if that would round it.
void save_ply(const std::string& path, const SparseTensor& voxels,
              const SavePlyOptions& options = {});

}  // namespace espalier

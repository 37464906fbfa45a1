// From a file of any kind to voxels.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "voxelize.hpp"

namespace demo {

enum class Up { y, z };

struct Request {
  std::string path = "/usr/share/glmark2/models/bunny.obj";
  std::optional<int> resolution;
  std::optional<int> columns;  ///< Of a .bin file.
  std::optional<Up> up;
};

struct Scene {
  std::vector<Voxel> voxels;  ///< Sorted, within a cubic grid, with y up. There is at least one.
  int resolution = 0;
  std::string content;  ///< What the file held, in words.
  std::vector<std::string> warnings;
};

/// Reads a mesh, a point cloud, or a tensor of points or of voxel coordinates.
Scene read_scene(const Request& request);

}  // namespace demo

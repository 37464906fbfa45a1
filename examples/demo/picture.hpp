// Drawing voxels.
#pragma once

#include <string>
#include <vector>

#include "voxelize.hpp"

namespace demo {

/// Writes a PNG of the voxels as lit cubes, with y up. `colors` are linear RGB, one for each voxel.
void draw(const std::vector<Voxel>& voxels, const std::vector<Vec3>& colors,
          const std::string& path);

struct Panel {
  std::vector<Voxel> voxels;
  std::vector<Vec3> colors;
};

/// Likewise, several side by side.
void draw(const std::vector<Panel>& panels, const std::string& path);

}  // namespace demo

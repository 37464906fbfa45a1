// Reading a mesh.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "vec3.hpp"

namespace demo {

using Triangle = std::array<Vec3, 3>;

/// The triangles of a file in any format that assimp reads, placed as its scene places them. There
/// is at least one, all are finite, and none is without area.
std::vector<Triangle> read_mesh(const std::string& path);

}  // namespace demo

// Reading a mesh.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "vec3.hpp"

struct aiFace;
struct aiMesh;
struct aiScene;

namespace demo {

using Triangle = std::array<Vec3, 3>;

/// The triangles of a file in any format that assimp reads, placed as its scene places them. There
/// is at least one, all are finite, and none is without area.
std::vector<Triangle> read_mesh(const std::string& path);

/// Gives each of those triangles to `visit`, with where assimp has it.
void visit_mesh(const std::string& path,
                const std::function<void(const Triangle&, const aiScene&, const aiMesh&,
                                         const aiFace&)>& visit);

}  // namespace demo

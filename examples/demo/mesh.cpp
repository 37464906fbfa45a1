#include "mesh.hpp"

#include <assimp/postprocess.h>
#include <assimp/scene.h>

#include <assimp/Importer.hpp>
#include <cmath>
#include <span>
#include <stdexcept>

#include "core/crashes.hpp"

namespace demo {

std::vector<Triangle> read_mesh(const std::string& path) {
  constexpr unsigned kSteps =
      aiProcess_ValidateDataStructure | aiProcess_Triangulate | aiProcess_PreTransformVertices;
  if (espalier::detail::crashes([&] { Assimp::Importer().ReadFile(path, kSteps); }))
    throw std::runtime_error("cannot read '" + path + "': it is damaged or nested too deeply");
  Assimp::Importer importer;
  const aiScene* scene = importer.ReadFile(path, kSteps);
  if (scene == nullptr) {
    throw std::runtime_error("cannot read '" + path + "' as a mesh: " + importer.GetErrorString());
  }

  std::vector<Triangle> triangles;
  for (const aiMesh* mesh : std::span(scene->mMeshes, scene->mNumMeshes)) {
    for (const aiFace& face : std::span(mesh->mFaces, mesh->mNumFaces)) {
      if (face.mNumIndices != 3) continue;  // A point or a line.
      const auto corner = [&](int index) {
        const aiVector3D& vertex = mesh->mVertices[face.mIndices[index]];
        return Vec3{vertex.x, vertex.y, vertex.z};
      };
      const Triangle triangle{corner(0), corner(1), corner(2)};
      const Vec3 normal = cross(triangle[1] - triangle[0], triangle[2] - triangle[0]);
      if (!std::isfinite(dot(normal, normal))) {
        throw std::runtime_error("'" + path + "' has a vertex that is not finite");
      }
      if (dot(normal, normal) > 0) triangles.push_back(triangle);
    }
  }
  if (triangles.empty()) throw std::runtime_error("'" + path + "' has no triangles with any area");
  return triangles;
}

}  // namespace demo

#include "mesh.hpp"

#include <assimp/postprocess.h>
#include <assimp/scene.h>

#include <assimp/Importer.hpp>
#include <cmath>
#include <span>
#include <stdexcept>

namespace demo {
namespace {

/// Each use of a mesh by a node, with the node's transform from the root.
std::vector<std::pair<const aiMesh*, aiMatrix4x4>> instances_in(const aiScene& scene) {
  std::vector<std::pair<const aiMesh*, aiMatrix4x4>> instances;
  std::vector nodes{std::pair{scene.mRootNode, scene.mRootNode->mTransformation}};
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    const auto [node, placement] = nodes[next];
    for (const unsigned mesh : std::span(node->mMeshes, node->mNumMeshes))
      instances.emplace_back(scene.mMeshes[mesh], placement);
    for (aiNode* child : std::span(node->mChildren, node->mNumChildren))
      nodes.emplace_back(child, placement * child->mTransformation);
  }
  return instances;
}

}  // namespace

void visit_mesh(const std::string& path,
                const std::function<void(const Triangle&, const aiScene&, const aiMesh&,
                                         const aiFace&)>& visit) {
  Assimp::Importer importer;
  const aiScene* scene = importer.ReadFile(
      path, aiProcess_ValidateDataStructure | aiProcess_Triangulate | aiProcess_TransformUVCoords);
  if (scene == nullptr) {
    throw std::runtime_error("cannot read '" + path + "' as a mesh: " + importer.GetErrorString());
  }

  bool has_area = false;
  aiFace face;
  for (const auto& [mesh, placement] : instances_in(*scene)) {
    for (const aiFace& stored : std::span(mesh->mFaces, mesh->mNumFaces)) {
      if (stored.mNumIndices != 3) continue;  // A point or a line.
      face = stored;
      // A mirror would turn the face inwards.
      if (placement.Determinant() < 0) std::swap(face.mIndices[1], face.mIndices[2]);
      Triangle triangle;
      for (int corner = 0; corner < 3; ++corner) {
        const aiVector3D vertex = placement * mesh->mVertices[face.mIndices[corner]];
        triangle[corner] = {vertex.x, vertex.y, vertex.z};
      }
      const Vec3 normal = cross(triangle[1] - triangle[0], triangle[2] - triangle[0]);
      if (!std::isfinite(dot(normal, normal))) {
        throw std::runtime_error("'" + path + "' has a vertex that is not finite");
      }
      if (dot(normal, normal) == 0) continue;
      has_area = true;
      visit(triangle, *scene, *mesh, face);
    }
  }
  if (!has_area) throw std::runtime_error("'" + path + "' has no triangles with any area");
}

std::vector<Triangle> read_mesh(const std::string& path) {
  std::vector<Triangle> triangles;
  visit_mesh(path,
             [&](const Triangle& triangle, const auto&...) { triangles.push_back(triangle); });
  return triangles;
}

}  // namespace demo

#include "models/trellis/mesh/source.hpp"

#include <assimp/postprocess.h>

#include <assimp/Importer.hpp>
#include <glm/gtc/matrix_transform.hpp>
#include <glm/gtc/type_ptr.hpp>
#include <span>

#include "core/crashes.hpp"
#include "core/text.hpp"
#include "models/trellis/mesh/materials.hpp"

namespace espalier::models::trellis {
namespace {

class MeshBuilder {
 public:
  /// Errors start with `subject`.
  explicit MeshBuilder(std::string subject) : subject_(std::move(subject)) {}

  /// Returns false, and adds nothing, if the triangle has no area.
  bool add(const std::array<glm::dvec3, 3>& corners) {
    const glm::dvec3 normal = cross(corners[1] - corners[0], corners[2] - corners[0]);
    if (!std::isfinite(dot(normal, normal)))
      throw Error(subject_ + " has a vertex that is not finite");
    if (dot(normal, normal) == 0) return false;
    std::ranges::transform(corners, mesh_.faces.emplace_back().begin(), [&](glm::vec3 p) {
      const auto [entry, is_new] = numbers_.try_emplace({p.x, p.y, p.z}, numbers_.size());
      if (is_new) mesh_.vertices.push_back(p);
      return entry->second;
    });
    return true;
  }

  std::shared_ptr<const SourceMesh::Content> finish(Paint paint = {}) {
    if (mesh_.faces.empty()) throw Error(subject_ + " has no triangles with any area");
    const auto [low, high] = bounds_of(mesh_.vertices);
    const glm::dvec3 centre = (low + high) / 2., size = high - low;
    // As in TRELLIS.2, the mesh stays just inside the grid.
    const Frame frame{{centre.x, centre.y, centre.z}, std::max({size.x, size.y, size.z}) / 0.99999};
    return std::make_shared<SourceMesh::Content>(
        SourceMesh::Content{std::move(mesh_), frame, std::move(paint)});
  }

 private:
  std::string subject_;
  Mesh mesh_;
  std::map<std::array<float, 3>, unsigned> numbers_;
};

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

glm::dmat4 placement_of(const Frame& frame, int resolution) {
  const glm::dmat4 z_up_to_y_up(glm::dmat3(1, 0, 0, 0, 0, -1, 0, 1, 0));
  const glm::dmat4 cube = glm::scale(translate(glm::dmat4(1), glm::make_vec3(frame.centre.data())),
                                     glm::dvec3(frame.side));
  return glm::scale(translate(cube * z_up_to_y_up, glm::dvec3(-0.5)), glm::dvec3(1. / resolution));
}

Mesh SourceMesh::Content::in_grid(int resolution) const {
  return among({.surface = {}, .resolution = resolution});
}

Mesh SourceMesh::Content::among(const Voxels& voxels) const {
  const glm::dmat4 to_grid = inverse(placement_of(voxels.frame.value_or(frame), voxels.resolution));
  const double middle = voxels.resolution / 2., reach = 1.1 * middle + 1;
  Mesh placed = mesh;
  for (glm::vec3& vertex : placed.vertices) {
    vertex = to_grid * glm::dvec4(vertex, 1);
    if (!glm::all(lessThan(glm::abs(glm::dvec3(vertex) - middle), glm::dvec3(reach))))
      throw Error(
          "the mesh lies outside the cube that the voxels fill, so they are another object's");
  }
  return placed;
}

SourceMesh::SourceMesh(const Tensor& vertices, const Tensor& faces) {
  const auto is_triples = [](const Tensor& x) { return x.ndim() == 2 && x.shape()[1] == 3; };
  if (!is_triples(vertices) || !is_triples(faces) || is_floating(faces.dtype())) {
    detail::fail("SourceMesh", "it needs vertices [V, 3] and integer faces [F, 3], but has ",
                 vertices.shape(), " and ", faces.dtype(), ' ', faces.shape());
  }
  const std::vector<float> points = vertices.to_vector<float>();
  const std::vector<std::int64_t> indices = faces.to_vector<std::int64_t>();
  const std::int64_t count = vertices.shape()[0];
  const auto corner = [&](std::size_t i) {
    if (indices[i] < 0 || indices[i] >= count)
      detail::fail("SourceMesh", "face ", i / 3, " has the vertex ", indices[i], ", but there are ",
                   count);
    return glm::make_vec3(&points[3 * indices[i]]);
  };
  MeshBuilder builder("the mesh");
  for (std::size_t i = 0; i < indices.size(); i += 3)
    builder.add({corner(i), corner(i + 1), corner(i + 2)});
  content_ = builder.finish();
}

SourceMesh SourceMesh::read(const std::string& path, bool with_materials) {
  constexpr unsigned kSteps =
      aiProcess_ValidateDataStructure | aiProcess_Triangulate | aiProcess_TransformUVCoords;
  // assimp's parsers and its scene graph recurse without a limit.
  if (detail::crashes([&] { Assimp::Importer().ReadFile(path, kSteps); }))
    throw Error("cannot read '" + path + "' as a mesh: it is damaged or nested too deeply");
  Assimp::Importer importer;
  const aiScene* scene = importer.ReadFile(path, kSteps);
  if (scene == nullptr)
    throw Error("cannot read '" + path + "' as a mesh: " + importer.GetErrorString());

  MeshBuilder builder('\'' + path + '\'');
  Materials materials(std::filesystem::path(path).parent_path());
  for (const auto& [part, placement] : instances_in(*scene)) {
    const bool mirrors = placement.Determinant() < 0;
    for (const aiFace& stored : std::span(part->mFaces, part->mNumFaces)) {
      if (stored.mNumIndices != 3) continue;  // A point or a line.
      Face face{stored.mIndices[0], stored.mIndices[1], stored.mIndices[2]};
      // A mirror would turn the face inwards.
      if (mirrors) std::swap(face[1], face[2]);
      std::array<glm::dvec3, 3> corners{};
      for (int corner = 0; corner < 3; ++corner) {
        const aiVector3D vertex = placement * part->mVertices[face[corner]];
        corners[corner] = {vertex.x, vertex.y, vertex.z};
      }
      if (builder.add(corners) && with_materials) materials.add_face(*scene, *part, face);
    }
  }
  return SourceMesh(builder.finish(with_materials ? Paint(std::move(materials)) : Paint()));
}

Voxels voxelize(const SourceMesh& mesh, int resolution) {
  constexpr int kMost = 4096;
  if (resolution < 2 || resolution > kMost)
    detail::fail("voxelize", "the resolution must be from 2 to ", kMost, ", not ", resolution);
  const SourceMesh::Content& source = mesh.content();
  const auto [surface, material] =
      to_dual_grid(source.in_grid(resolution), resolution, source.paint);
  return {surface, material, resolution, source.frame};
}

}  // namespace espalier::models::trellis

// The finishing stages in order, from voxels to a `TexturedMesh`.
#include <meshoptimizer.h>

#include "core/text.hpp"
#include "models/trellis/mesh/finish.hpp"
#include "models/trellis/mesh/source.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

/// Faces whose normals have a smaller cosine meet in a crease, which is not shaded smoothly.
constexpr float kCrease = 0.7f;

struct Vertex {
  glm::vec3 position, normal;
  glm::vec2 uv;
};

/// One vertex for each corner of each face.
std::vector<Vertex> corners_of(const Mesh& mesh, const Atlas& atlas, const glm::dmat4& placement) {
  std::vector<std::vector<glm::vec3>> normals_at(mesh.vertices.size());
  for (std::size_t face = 0; face < mesh.faces.size(); ++face) {
    for (const unsigned vertex : mesh.faces[face]) normals_at[vertex].push_back(mesh.normal(face));
  }
  std::vector<Vertex> corners;
  for (std::size_t face = 0; face < mesh.faces.size(); ++face) {
    const glm::vec3 own = unit(mesh.normal(face));
    for (int corner = 0; corner < 3; ++corner) {
      const unsigned vertex = mesh.faces[face][corner];
      glm::dvec3 sum(0);
      for (const glm::vec3 normal : normals_at[vertex]) {
        if (dot(own, normal) >= kCrease * length(normal)) sum += normal;
      }
      corners.push_back({placement * glm::dvec4(mesh.vertices[vertex], 1),
                         normalize(glm::dmat3(placement) * sum),
                         atlas.corners[face][corner] / float(atlas.size)});
    }
  }
  return corners;
}

/// Merges the corners that are equal.
TexturedMesh indexed(const std::vector<Vertex>& corners, Textures textures) {
  std::vector<unsigned> indices(corners.size());
  const std::size_t count = meshopt_generateVertexRemap(
      indices.data(), nullptr, corners.size(), corners.data(), corners.size(), sizeof(Vertex));
  const auto column = [&]<class T>(T Vertex::*member) {
    std::vector<T> values(count);
    for (std::size_t i = 0; i < corners.size(); ++i) values[indices[i]] = corners[i].*member;
    return Tensor::from_bytes(values.data(), {std::ssize(values), T::length()}, float32);
  };
  return {column(&Vertex::position),
          column(&Vertex::normal),
          column(&Vertex::uv),
          Tensor::from_bytes(indices.data(), {std::ssize(indices) / 3, 3}, int32),
          std::move(textures.base_color),
          std::move(textures.metallic_roughness)};
}

template <class Work>
auto as_stage(const MeshOptions& options, const char* name, const Work& work) {
  if (options.progress) options.progress(name, 0, 1);
  auto result = work();
  if (options.progress) options.progress(name, 1, 1);
  return result;
}

void check(const char* op, const Voxels& voxels, const MeshOptions& options) {
  check_voxels(op, voxels);
  if (options.faces < 1) detail::fail(op, "faces must be positive, not ", options.faces);
  if (options.texture_size < 16 || options.texture_size > 16384)
    detail::fail(op, "texture_size must be from 16 to 16384, not ", options.texture_size);
}

TexturedMesh textured(const Mesh& mesh, const Voxels& voxels, const Frame& frame,
                      const MeshOptions& options) {
  const Atlas atlas =
      as_stage(options, "unwrapping", [&] { return unwrap(mesh, options.texture_size); });
  return as_stage(options, "baking", [&] {
    return indexed(corners_of(mesh, atlas, placement_of(frame, voxels.resolution)),
                   bake(mesh, atlas, material_or_clay(voxels)));
  });
}

}  // namespace

TexturedMesh to_mesh(const Voxels& voxels, const MeshOptions& options) {
  check("to_mesh", voxels, options);
  const Mesh mesh = as_stage(options, "meshing", [&] {
    Mesh raw = to_triangles(voxels.surface);
    return simplified(options.repair ? repaired(std::move(raw), voxels.resolution) : std::move(raw),
                      options.faces);
  });
  return textured(mesh, voxels, voxels.frame.value_or(Frame()), options);
}

TexturedMesh paint(const SourceMesh& mesh, const Voxels& voxels, const MeshOptions& options) {
  check("paint", voxels, options);
  const Mesh placed = mesh.content().among(voxels);
  return textured(simplified(placed, placed.faces.size()), voxels,
                  voxels.frame.value_or(mesh.content().frame), options);
}

}  // namespace espalier::models::trellis

// The materials of a scene that assimp has read.
#pragma once

#include <assimp/scene.h>

#include <filesystem>
#include <map>
#include <memory>

#include "models/trellis/mesh/mesh.hpp"

namespace espalier::models::trellis {

/// It needs the scene only while faces are being added.
class Materials {
 public:
  /// Texture files are looked for in `folder`.
  explicit Materials(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void add_face(const aiScene& scene, const aiMesh& part, const Face& vertices);
  /// This is a `Paint`. Faces are numbered in the order in which they were added.
  Material operator()(std::size_t face, glm::dvec3 weights, float area) const;

 private:
  /// What the file says of a material.
  struct Surface;
  struct Painting {
    const Surface* surface;
    std::array<glm::vec2, 3> color_uv, finish_uv;
    std::array<glm::vec4, 3> colors;
  };

  std::filesystem::path folder_;
  std::map<unsigned, std::shared_ptr<const Surface>> surfaces_;
  std::map<const aiMesh*, std::pair<float, float>> color_scales_;
  std::vector<Painting> paintings_;
};

}  // namespace espalier::models::trellis

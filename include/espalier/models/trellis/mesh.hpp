// From meshes to voxels, and from voxels to textured meshes. Meshes are on the CPU, and have y up.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "espalier/models/trellis/voxels.hpp"

namespace espalier::models::trellis {

/// Is called with 0 when a stage starts, and then with the number of its steps that are done.
using Progress = std::function<void(const std::string& stage, int done, int total)>;

/// Triangles, and possibly their materials. Vertices that coincide are merged, and triangles
/// without area are dropped. Copies share the data.
class SourceMesh {
 public:
  /// `vertices` is [V, 3], and `faces` is integers [F, 3].
  SourceMesh(const Tensor& vertices, const Tensor& faces);
  /// Reads any format that assimp reads. Only `with_materials` does it need the texture files.
  static SourceMesh read(const std::string& path, bool with_materials = true);

  struct Content;
  const Content& content() const { return *content_; }

 private:
  explicit SourceMesh(std::shared_ptr<const Content> content) : content_(std::move(content)) {}

  std::shared_ptr<const Content> content_;
};

/// Centres the mesh in a grid, scales it to fill that, and converts it to a dual grid. The voxels
/// are sorted, and have a material if the mesh has.
Voxels voxelize(const SourceMesh& mesh, int resolution);

struct TexturedMesh {
  /// float32 [V, 3], [V, 3] and [V, 2]. As in glTF, a texture's top left corner is (0, 0).
  Tensor vertices, normals, uv;
  /// int32 [F, 3].
  Tensor faces;
  /// The second holds roughness in green and metallic in blue.
  Picture base_color, metallic_roughness;
  /// Whether a viewer should heed the base colour's alpha.
  bool blends = false;

  /// Writes a binary glTF file atomically.
  void save_glb(const std::string& path) const;
};

struct MeshOptions {
  /// The most faces that `to_mesh` keeps.
  int faces = 200000;
  /// The textures' side, in texels.
  int texture_size = 2048;
  /// Whether `to_mesh` turns the faces outwards, drops specks and fills pinholes.
  bool repair = true;
  Progress progress = {};
};

/// Turns the first item's surface into triangles, repairs and simplifies those, and bakes the
/// material into textures. Without a material, it is clay. The result is in the voxels' frame.
TexturedMesh to_mesh(const Voxels& voxels, const MeshOptions& options = {});

/// Bakes the voxels' material onto the mesh's own triangles.
TexturedMesh paint(const SourceMesh& mesh, const Voxels& voxels, const MeshOptions& options = {});

/// Writes the mesh as a binary PLY file, with the bytes of the voxels' material at each vertex.
void save_painted_ply(const std::string& path, const SourceMesh& mesh, const Voxels& voxels);

/// Draws the mesh from four sides.
Picture preview(const TexturedMesh& mesh);

}  // namespace espalier::models::trellis

// Converting meshes to voxels, and voxels to textured meshes. Meshes are on the CPU, and have y up.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "espalier/models/trellis/voxels.hpp"

namespace espalier::models::trellis {

/// A callback for progress reports. It is called with `done` = 0 when a stage starts, and then with
/// the number of that stage's steps that are finished.
using Progress = std::function<void(const std::string& stage, int done, int total)>;

/// An input triangle mesh, with its materials if it has any. Vertices that coincide are merged, and
/// triangles without area are dropped. Copies share the data.
class SourceMesh {
 public:
  /// `vertices` is [V, 3], and `faces` is integers [F, 3].
  SourceMesh(const Tensor& vertices, const Tensor& faces);
  /// Reads a mesh in any format that assimp supports. The texture files are needed only if
  /// `with_materials` is true.
  static SourceMesh read(const std::string& path, bool with_materials = true);

  struct Content;
  /// Returns the mesh's data, whose type only the library defines.
  const Content& content() const { return *content_; }

 private:
  explicit SourceMesh(std::shared_ptr<const Content> content) : content_(std::move(content)) {}

  std::shared_ptr<const Content> content_;
};

/// Centres the mesh in a grid of `resolution`³ voxels, scales it to fill the grid, and converts it
/// to a `DualGrid`. The voxels are sorted, and have a material if the mesh has one.
Voxels voxelize(const SourceMesh& mesh, int resolution);

/// A triangle mesh with texture coordinates and PBR textures.
struct TexturedMesh {
  /// float32 [V, 3], [V, 3] and [V, 2]. As in glTF, the top left corner of a texture is (0, 0).
  Tensor vertices, normals, uv;
  /// int32 [F, 3]: the vertices of each triangle.
  Tensor faces;
  /// The textures. The second holds roughness in green and metallic in blue.
  Picture base_color, metallic_roughness;
  /// Whether a viewer should apply the base colour's alpha.
  bool blends = false;

  /// Writes a binary glTF file atomically.
  void save_glb(const std::string& path) const;
};

/// The options of `to_mesh` and `paint`.
struct MeshOptions {
  /// The largest number of triangles that `to_mesh` keeps.
  int faces = 200000;
  /// The width and height of the textures, in texels.
  int texture_size = 2048;
  /// Whether `to_mesh` orients the faces outwards, removes tiny fragments and fills small holes.
  bool repair = true;
  /// An optional callback that reports each stage's progress.
  Progress progress = {};
};

/// Triangulates the first item's surface, repairs and simplifies the mesh, and bakes the material
/// into textures. Voxels without a material get a plain clay colour. The result is in the voxels'
/// `Frame`.
TexturedMesh to_mesh(const Voxels& voxels, const MeshOptions& options = {});

/// Bakes the voxels' material into textures for the given mesh, whose triangles are kept.
TexturedMesh paint(const SourceMesh& mesh, const Voxels& voxels, const MeshOptions& options = {});

/// Writes the mesh as a binary PLY file. Each vertex gets the voxels' material, with one byte for
/// each channel.
void save_painted_ply(const std::string& path, const SourceMesh& mesh, const Voxels& voxels);

/// Renders the mesh from four sides.
Picture preview(const TexturedMesh& mesh);

}  // namespace espalier::models::trellis

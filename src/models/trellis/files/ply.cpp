// Writing a mesh with a material at each vertex.
#include "io/file.hpp"
#include "models/trellis/mesh/source.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {

void save_painted_ply(const std::string& path, const SourceMesh& mesh, const Voxels& voxels) {
  check_voxels("save_painted_ply", voxels);
  const auto& [vertices, faces] = mesh.content().mesh;
  const SparseTensor material = material_or_clay(voxels);
  std::vector<float> points;
  for (const glm::vec3 p : mesh.content().among(voxels).vertices)
    points.insert(points.end(), {0, p.x, p.y, p.z});
  const auto levels = rows_as<std::array<std::uint8_t, kMaterial.size()>>(
      as_bytes(sample(material, Tensor(points, {std::ssize(vertices), 4}).to(material.device()))));

  detail::OutputFile file("save_painted_ply", path);
  file.write(detail::str("ply\nformat binary_little_endian 1.0\nelement vertex ", vertices.size(),
                         "\nproperty float x\nproperty float y\nproperty float z\n"));
  for (const char* name : kMaterial) file.write(detail::str("property uchar ", name, '\n'));
  file.write(detail::str("element face ", faces.size(),
                         "\nproperty list uchar int vertex_indices\nend_header\n"));
  for (std::size_t i = 0; i < vertices.size(); ++i) {
    file.write(&vertices[i], sizeof vertices[i]);
    file.write(&levels[i], sizeof levels[i]);
  }
  for (const Face& face : faces) {
    file.write("\3");
    file.write(&face, sizeof face);
  }
  file.publish();
}

}  // namespace espalier::models::trellis

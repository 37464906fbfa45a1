#include "models/trellis/voxel_parts.hpp"

#include "core/text.hpp"

namespace espalier::models::trellis {

void check_voxels(const char* op, const Voxels& voxels) {
  const auto& [vertices, intersected, quad_lerp] = voxels.surface;
  if (!vertices.defined() || !intersected.defined() || vertices.rows() == 0 ||
      vertices.seqlen().front() == 0)
    detail::fail(op, "there are no voxels");
  if (voxels.resolution < 1)
    detail::fail(op, "the resolution must be positive, not ", voxels.resolution);
  const auto [centre, side] = voxels.frame.value_or(Frame());
  if (!(side > 0) || !std::isfinite(side + centre[0] + centre[1] + centre[2]))
    detail::fail(op, "the frame must be finite, and its side positive");
  const std::int64_t rows = vertices.rows();
  const auto check = [&](const char* name, const SparseTensor& part, std::int64_t channels) {
    if (part.defined() && part.feats().shape() != Shape{rows, channels})
      detail::fail(op, name, " must be ", Shape{rows, channels}, ", but is ", part.feats().shape());
  };
  check("vertices", vertices, 3);
  check("intersected", intersected, 3);
  check("quad_lerp", quad_lerp, 1);
  check("the material", voxels.material, kMaterial.size());
  // A decoder's vertices stray by half a voxel.
  if (!all(abs(vertices.feats()) < 8).item<bool>())
    detail::fail(
        op,
        "a vertex is not finite, or is far from its voxel; it is measured from the voxel's corner");
}

void check_mesh(const char* op, const TexturedMesh& mesh) {
  const auto check = [&](const char* name, const Tensor& part, DType dtype, const Tensor& rows,
                         int width) {
    if (part.ndim() != 2 || part.numel() == 0 || part.shape() != Shape{rows.shape()[0], width} ||
        part.dtype() != dtype)
      detail::fail(op, name, " must be ", dtype, " [N, ", width, "], but is ", part.dtype(), ' ',
                   part.shape());
  };
  check("vertices", mesh.vertices, float32, mesh.vertices, 3);
  check("normals", mesh.normals, float32, mesh.vertices, 3);
  check("uv", mesh.uv, float32, mesh.vertices, 2);
  check("faces", mesh.faces, int32, mesh.faces, 3);
  if (std::ranges::max(rows_as<unsigned>(mesh.faces)) >= mesh.vertices.shape()[0])
    detail::fail(op, "a face has a vertex that does not exist");
  if (mesh.base_color.pixels.empty() || mesh.metallic_roughness.pixels.empty())
    detail::fail(op, "a texture is empty");
}

std::string bytes_of(const Tensor& tensor) {
  std::string bytes(tensor.nbytes(), '\0');
  tensor.copy_bytes_to(bytes.data());
  return bytes;
}

SparseTensor material_or_clay(const Voxels& voxels) {
  if (voxels.material.defined()) return voxels.material;
  const SparseTensor& rows = voxels.surface.vertices;
  const Tensor clay = Tensor({0.8f, 0.73f, 0.64f, 0.f, 1.f, 1.f}, {6}).to(rows.device());
  return rows.replace(zeros({rows.rows(), 1}, rows.device()) + clay);
}

Dense as_bytes(const Dense& values) { return round(clamp(values, 0, 1) * 255).to(uint8); }

}  // namespace espalier::models::trellis

// Filling the textures from the voxels.
#include <algorithm>

#include "models/trellis/mesh/finish.hpp"
#include "models/trellis/mesh/raster.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

/// The point of the surface that a texel shows, and how far the texel is from that point's face.
struct Texel {
  glm::vec3 point{};
  float squared_gap = HUGE_VALF;
};

std::vector<Texel> locate_texels(const Mesh& mesh, const Atlas& atlas) {
  std::vector<Texel> texels(std::size_t(atlas.size) * atlas.size);
  const auto texel_at = [&](int x, int y) -> Texel& {
    return texels[std::size_t(y) * atlas.size + x];
  };
  for (std::size_t face = 0; face < mesh.faces.size(); ++face) {
    const std::array<glm::vec3, 3> corners = mesh.corners(face);
    // Texel i is centred on i + 0.5.
    const auto& [a, b, c] = atlas.corners[face];
    const Flat flat{a - 0.5f, b - 0.5f, c - 0.5f};
    for_each_inside(flat, [&](int x, int y, glm::dvec3 weights) {
      texel_at(x, y) = {blend(corners, weights), 0};
    });
    // Bilinear filtering reads one texel beyond the face. Those show the nearest point of its
    // sides.
    for_each_near(flat, 1, [&](int x, int y) {
      Texel& texel = texel_at(x, y);
      for (int side = 0; side < 3 && texel.squared_gap > 0; ++side) {
        const int end = (side + 1) % 3;
        const glm::dvec2 along = flat[end] - flat[side], offset = glm::dvec2(x, y) - flat[side];
        const double t = std::clamp(dot(offset, along) / (dot(along, along) + 1e-30), 0., 1.);
        const auto gap = float(dot(offset - t * along, offset - t * along));
        if (gap < texel.squared_gap) texel = {mix(corners[side], corners[end], float(t)), gap};
      }
    });
  }
  return texels;
}

/// A material's six bytes, and one that is 0 if no voxel is around the point.
constexpr std::size_t kSampleBytes = 7;

/// Returns bytes [points, kSampleBytes]. Simplifying can move the surface away from the voxels, so
/// a point with none around it takes the nearest voxel's material.
std::vector<std::uint8_t> sample_bytes(const SparseTensor& material,
                                       const std::vector<float>& coordinates) {
  const Device device = material.device();
  const Tensor points = Tensor(coordinates, {std::ssize(coordinates) / 4, 4}).to(device);
  const SparseTensor marked =
      cat({material, eval(material.replace(ones({material.rows(), 1}, device)))}, 1);
  auto bytes = rows_as<std::uint8_t>(as_bytes(sample(marked, points)));
  std::vector<std::int64_t> lost;
  for (std::int64_t point = 0; point < points.shape()[0]; ++point) {
    if (bytes[kSampleBytes * (point + 1) - 1] == 0) lost.push_back(point);
  }
  if (lost.empty()) return bytes;

  const auto in_space = [](const Dense& rows) -> Tensor { return slice(rows, 1, {1}); };
  const Tensor strays = in_space(points[Tensor(lost, {std::ssize(lost)}).to(device)]);
  const Tensor nearest = knn(strays, in_space(material.coords() + 0.5f), 1).indices.reshape(-1);
  const auto found = rows_as<std::uint8_t>(as_bytes(marked.feats()[nearest]));
  for (std::size_t i = 0; i < lost.size(); ++i)
    std::copy_n(&found[kSampleBytes * i], kSampleBytes, &bytes[kSampleBytes * lost[i]]);
  return bytes;
}

}  // namespace

Textures bake(const Mesh& mesh, const Atlas& atlas, const SparseTensor& material) {
  const std::vector<Texel> texels = locate_texels(mesh, atlas);
  std::vector<int> filled, sample_of(texels.size(), -1);
  std::vector<float> points;
  for (int i = 0; i < std::ssize(texels); ++i) {
    if (texels[i].squared_gap == HUGE_VALF) continue;
    sample_of[i] = int(filled.size());
    filled.push_back(i);
    points.insert(points.end(), {0, texels[i].point.x, texels[i].point.y, texels[i].point.z});
  }
  const std::vector<std::uint8_t> bytes = sample_bytes(material[0], points);

  const int size = atlas.size;
  Textures textures{{size, size}, {size, size}};
  for (std::size_t next = 0; next < filled.size(); ++next) {
    const int i = filled[next], x = i % size;
    const std::uint8_t* const value = &bytes[kSampleBytes * sample_of[i]];
    textures.base_color.pixels[i] = {value[0], value[1], value[2], value[5]};
    textures.metallic_roughness.pixels[i] = {0, value[4], value[3], 255};
    for (const int other : {x > 0 ? i - 1 : i, x + 1 < size ? i + 1 : i, i - size, i + size}) {
      if (other < 0 || other >= size * size || sample_of[other] >= 0) continue;
      sample_of[other] = sample_of[i];
      filled.push_back(other);
    }
  }
  return textures;
}

}  // namespace espalier::models::trellis

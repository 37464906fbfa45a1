#include "files.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "../demo/picture.hpp"
#include "../demo/points.hpp"
#include "mesh_file.hpp"

namespace trellis {
namespace {

using demo::Vec3;

es::CoordinateSet checked_coords(const std::string& path, const es::Tensor& given, int grid) {
  const es::Shape shape = given.shape();
  if (es::is_floating(given.dtype()) || shape.rank() != 2 || shape[0] == 0 ||
      (shape[1] != 3 && shape[1] != 4)) {
    throw es::Error("'" + path + "' must hold coords, as integers [N, 3] or [N, 4], but has " +
                    es::to_string(given.dtype()) + ' ' + es::to_string(shape));
  }
  for (const std::int64_t value : given.to_vector<std::int64_t>()) {
    if (!std::in_range<int>(value)) {
      throw es::Error("'" + path + "' has the coordinate " + std::to_string(value) +
                      ", which does not fit in int32");
    }
  }
  Dense coords = given.to(es::int32);
  if (shape[1] == 3) coords = es::cat({es::zeros({shape[0], 1}, es::int32), coords}, 1);
  try {
    return es::CoordinateSet(coords, {.grid = grid});
  } catch (const es::Error& error) {
    throw es::Error("'" + path + "': " + error.what());
  }
}

bool is_material(const es::SparseTensor& voxels) {
  return voxels.shape()[-1] == std::ssize(kMaterial);
}

}  // namespace

Dense as_bytes(const Dense& material) { return es::clamp(material * 255, 0, 255).to(es::uint8); }

es::CoordinateSet read_coords(const std::string& path, int grid) {
  if (path.ends_with(".npy")) return checked_coords(path, es::load_npy(path), grid);
  if (path.ends_with(".safetensors")) {
    return checked_coords(path, es::load_safetensors(path).at("coords"), grid);
  }
  const MeshFile file(path, grid);
  std::vector<demo::Triangle> triangles(file.mesh().faces.size());
  for (std::size_t face = 0; face < triangles.size(); ++face) {
    std::ranges::transform(file.mesh().corners(face), triangles[face].begin(), [&](glm::vec3 p) {
      return 1. / grid * Vec3{p.x, p.y, p.z} - Vec3{0.5, 0.5, 0.5};
    });
  }
  std::vector<int> coords;
  for (const auto& [cell, normal] : demo::voxelize(triangles, grid))
    coords.insert(coords.end(), {0, cell[0], cell[1], cell[2]});
  return es::CoordinateSet(es::Tensor(coords, {std::ssize(coords) / 4, 4}), {.grid = grid});
}

DualGrid read_dual_grid(const std::string& path, int resolution) {
  const es::Safetensors file = es::load_safetensors(path);
  const es::CoordinateSet set = checked_coords(path, file.at("coords"), resolution);
  // The mesh is centred in the grid, so its voxels reach the upper half.
  if (es::slice(set.coords(), 1, {1}).max().item<int>() < resolution / 2) {
    throw es::Error("'" + path + "' is for a coarser grid: this pipeline's has " +
                    std::to_string(resolution) + " voxels a side");
  }
  const auto part = [&](const std::string& name) {
    const es::Shape shape = file.at(name).shape(), wanted{set.rows(), 3};
    if (shape != wanted) {
      throw es::Error("'" + path + "' has " + name + " of " + es::to_string(shape) + ", not " +
                      es::to_string(wanted));
    }
    return es::SparseTensor(file.at(name), set);
  };
  return {part("vertices"), part("intersected")};
}

void save_dual_grid(const std::string& path, const DualGrid& grid) {
  es::Safetensors file{{{"coords", grid.vertices.coords()},
                        {"vertices", grid.vertices.feats()},
                        {"intersected", grid.intersected.feats()}}};
  if (grid.quad_lerp.defined()) file.tensors["quad_lerp"] = grid.quad_lerp.feats();
  es::save_safetensors(path, file);
}

void save_voxels(const std::string& path, const es::SparseTensor& voxels, int resolution) {
  const float size = 1.f / float(resolution);
  es::SavePlyOptions options{{size, size, size}, {-0.5, -0.5, -0.5}, {"dx", "dy", "dz"}};
  if (!is_material(voxels)) return es::save_ply(path, voxels, options);
  options.channels.assign(kMaterial.begin(), kMaterial.end());
  es::save_ply(path, voxels.replace(as_bytes(voxels.feats())), options);
}

void draw(const std::string& path, const es::SparseTensor& voxels) {
  const std::vector<int> coords = voxels.coords().to_vector<int>();
  const std::vector<float> feats = voxels.feats().to_vector<float>();
  const auto width = voxels.shape()[-1], rows = voxels.seqlen().at(0);
  if (rows == 0) throw es::Error("there is nothing to draw: the first item has no voxels");

  // The picture has y up, and wants its cells sorted.
  std::map<demo::Cell, Vec3> painted;
  const bool has_color = is_material(voxels);
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto linear = [&](int channel) {
      return std::pow(std::clamp(feats[row * width + channel], 0.f, 1.f), 2.2);
    };
    const int* at = &coords[4 * row];
    painted[{at[1], at[3], -at[2]}] =
        has_color ? Vec3{linear(0), linear(1), linear(2)} : Vec3{0.62, 0.5, 0.38};
  }
  std::vector<demo::Cell> cells;
  std::vector<Vec3> colors;
  for (const auto& [cell, color] : painted) {
    cells.push_back(cell);
    colors.push_back(color);
  }
  demo::draw(demo::with_normals(cells), colors, path);
}

}  // namespace trellis

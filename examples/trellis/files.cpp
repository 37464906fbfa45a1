#include "files.hpp"

#include <cmath>
#include <fstream>
#include <map>
#include <utility>

#include "../demo/picture.hpp"
#include "../demo/points.hpp"

namespace trellis {
namespace {

using demo::Vec3;

constexpr std::array kMaterial{"red", "green", "blue", "metallic", "roughness", "alpha"};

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

Dense as_bytes(const Dense& material) { return es::clamp(material * 255, 0, 255).to(es::uint8); }

template <class T>
void put(std::ostream& out, T value) {
  out.write(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

Mesh::Mesh(const std::string& path) {
  std::map<std::array<double, 3>, int> numbers;
  for (const demo::Triangle& triangle : demo::read_mesh(path)) {
    std::ranges::transform(triangle, faces_.emplace_back().begin(), [&](Vec3 corner) {
      const auto [entry, is_new] =
          numbers.try_emplace({corner.x, corner.y, corner.z}, int(numbers.size()));
      if (is_new) vertices_.push_back(corner);
      return entry->second;
    });
  }
  bounds_ = demo::bounds_of(vertices_);
}

Vec3 Mesh::in_cube(Vec3 vertex) const {
  const Vec3 p = 0.99999 / bounds_.longest() * (vertex - bounds_.centre());
  return {p.x, -p.z, p.y};
}

DualGrid Mesh::rough_dual_grid(int resolution, es::Device device) const {
  std::vector<demo::Triangle> triangles;
  triangles.reserve(faces_.size());
  for (const auto& [a, b, c] : faces_) {
    triangles.push_back({in_cube(vertices_[a]), in_cube(vertices_[b]), in_cube(vertices_[c])});
  }
  std::vector<int> coords;
  std::vector<bool> crossed;
  for (const auto& [cell, normal] : demo::voxelize(triangles, resolution)) {
    coords.insert(coords.end(), {0, cell[0], cell[1], cell[2]});
    const std::array along{std::abs(normal.x), std::abs(normal.y), std::abs(normal.z)};
    const auto steepest = std::ranges::max_element(along) - along.begin();
    crossed.insert(crossed.end(), {steepest == 0, steepest == 1, steepest == 2});
  }
  const auto rows = std::ssize(coords) / 4;
  const es::SparseTensor intersected(es::Tensor(crossed, {rows, 3}).to(device),
                                     es::Tensor(coords, {rows, 4}), {.grid = resolution});
  return {intersected.replace(es::full({rows, 3}, 0.5f, device)), intersected};
}

es::Tensor Mesh::positions(int resolution) const {
  std::vector<float> values;
  for (const Vec3 vertex : vertices_) {
    const Vec3 p = resolution * (in_cube(vertex) + Vec3{0.5, 0.5, 0.5});
    values.insert(values.end(), {0, float(p.x), float(p.y), float(p.z)});
  }
  return {values, {std::ssize(vertices_), 4}};
}

void Mesh::save(const std::string& path, const es::Tensor& material) const {
  if (material.shape() != es::Shape{std::ssize(vertices_), std::ssize(kMaterial)}) {
    throw es::Error("a material is [vertices, 6], but this is " + es::to_string(material.shape()));
  }
  std::ofstream out(path, std::ios::binary);
  out << "ply\nformat binary_little_endian 1.0\nelement vertex " << vertices_.size()
      << "\nproperty float x\nproperty float y\nproperty float z\n";
  for (const char* name : kMaterial) out << "property uchar " << name << '\n';
  out << "element face " << faces_.size()
      << "\nproperty list uchar int vertex_indices\nend_header\n";

  const std::vector<int> levels = as_bytes(material).to_vector<int>();
  auto level = levels.begin();
  for (const Vec3 vertex : vertices_) {
    put(out, std::array{float(vertex.x), float(vertex.y), float(vertex.z)});
    for (std::size_t i = 0; i < kMaterial.size(); ++i) put(out, std::uint8_t(*level++));
  }
  for (const std::array<int, 3>& face : faces_) {
    put(out, std::uint8_t{3});
    put(out, face);
  }
  if (!out.flush()) throw es::Error("cannot write '" + path + "'");
}

es::CoordinateSet read_coords(const std::string& path, int grid) {
  if (path.ends_with(".npy")) return checked_coords(path, es::load_npy(path), grid);
  if (path.ends_with(".safetensors")) {
    return checked_coords(path, es::load_safetensors(path).at("coords"), grid);
  }
  return Mesh(path).rough_dual_grid(grid, {}).vertices.coordinate_set();
}

DualGrid read_dual_grid(const std::string& path, int resolution, es::Device device) {
  const es::Safetensors file = es::load_safetensors(path, device);
  const es::CoordinateSet set =
      checked_coords(path, file.at("coords").cpu(), resolution).to(device);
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
  es::save_safetensors(path, {{{"coords", grid.vertices.coords()},
                               {"vertices", grid.vertices.feats()},
                               {"intersected", grid.intersected.feats()},
                               {"quad_lerp", grid.quad_lerp.feats()}}});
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

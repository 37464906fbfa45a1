#include "shapes.hpp"

#include <numbers>

namespace vae {
namespace {

using demo::Vec3;

double fraction(es::Generator& generator) { return 0x1p-53 * double(generator.next_key() >> 11); }

/// By a unit quaternion, drawn as Shoemake does.
Mesh turned(Mesh mesh, es::Generator& generator) {
  const double share = fraction(generator), r = std::sqrt(share), s = std::sqrt(1 - share);
  const double a = 2 * std::numbers::pi * fraction(generator);
  const double b = 2 * std::numbers::pi * fraction(generator);
  const Vec3 axis{s * std::sin(a), s * std::cos(a), r * std::sin(b)};
  const double w = r * std::cos(b);
  for (demo::Triangle& triangle : mesh) {
    for (Vec3& p : triangle) p = p + 2 * cross(axis, cross(axis, p) + w * p);
  }
  return mesh;
}

}  // namespace

Cells cells_of(const Mesh& mesh, int resolution) {
  Cells cells;
  for (const demo::Voxel& voxel : demo::voxelize(mesh, resolution)) cells.push_back(voxel.cell);
  return cells;
}

Cells cells_of(const es::CoordinateSet& voxels) {
  const std::vector<int> coords = voxels.coords().to_vector<int>();
  Cells cells;
  for (std::size_t at = 0; at < coords.size(); at += 4) {
    cells.push_back({coords[at + 1], coords[at + 2], coords[at + 3]});
  }
  std::ranges::sort(cells);
  return cells;
}

std::vector<Cells> turned(const std::vector<Mesh>& meshes, int turns, int resolution,
                          es::Generator& generator) {
  std::vector<Cells> shapes;
  for (const Mesh& mesh : meshes) {
    for (int turn = 0; turn < turns; ++turn)
      shapes.push_back(cells_of(turned(mesh, generator), resolution));
  }
  return shapes;
}

std::vector<Cells> draw_batch(const std::vector<Cells>& shapes, int count,
                              es::Generator& generator) {
  const auto below = [&](std::size_t bound) { return int(generator.next_key() % bound); };
  std::vector<Cells> batch(count);
  for (Cells& cells : batch) {
    cells = shapes[below(shapes.size())];
    std::array axes{0, 1, 2};
    for (int turn = below(6); turn > 0; --turn) std::ranges::next_permutation(axes);
    const Cells original = cells;
    for (int axis = 0; axis < 3; ++axis) {
      const int sign = 2 * below(2) - 1, shift = below(4);
      for (std::size_t i = 0; i < cells.size(); ++i)
        cells[i][axis] = sign * original[i][axes[axis]] + shift;
    }
  }
  return batch;
}

es::SparseTensor occupancy(const std::vector<Cells>& shapes) {
  std::vector<int> coords;
  for (int item = 0; item < std::ssize(shapes); ++item) {
    for (const auto& [x, y, z] : shapes[item]) coords.insert(coords.end(), {item, x, y, z});
  }
  const std::int64_t rows = std::ssize(coords) / 4;
  return {es::ones({rows, 1}, es::default_device()), es::Tensor(coords, {rows, 4})};
}

}  // namespace vae

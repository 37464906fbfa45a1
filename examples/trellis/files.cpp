#include "files.hpp"

#include <utility>

namespace {

es::CoordinateSet checked_coords(const std::string& path, const es::Tensor& given,
                                 const es::Declared& declared = {}) {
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
  trellis::Dense coords = given.to(es::int32);
  if (shape[1] == 3) coords = es::cat({es::zeros({shape[0], 1}, es::int32), coords}, 1);
  try {
    return es::CoordinateSet(coords, declared);
  } catch (const es::Error& error) {
    throw es::Error("'" + path + "': " + error.what());
  }
}

}  // namespace

es::CoordinateSet read_coords(const std::string& path, int grid) {
  if (path.ends_with(".npy")) return checked_coords(path, es::load_npy(path), {.grid = grid});
  if (path.ends_with(".safetensors"))
    return checked_coords(path, es::load_safetensors(path).at("coords"), {.grid = grid});
  // A coarse grid alone would miss the parts that are thinner than its cells.
  constexpr int kFiner = 8;
  const trellis::Voxels fine =
      trellis::voxelize(trellis::SourceMesh::read(path, false), kFiner * grid);
  return es::CoordinateSet(es::downsample(fine.surface.vertices, kFiner).coords());
}

trellis::DualGrid read_dual_grid(const std::string& path) {
  if (trellis::is_voxel_file(path)) return trellis::read_voxels(path).surface;
  const es::Safetensors file = es::load_safetensors(path);
  const es::CoordinateSet set = checked_coords(path, file.at("coords"));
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

void save_dual_grid(const std::string& path, const trellis::DualGrid& grid) {
  es::Safetensors file{{{"coords", grid.vertices.coords()},
                        {"vertices", grid.vertices.feats()},
                        {"intersected", grid.intersected.feats()}}};
  if (grid.quad_lerp.defined()) file.tensors["quad_lerp"] = grid.quad_lerp.feats();
  es::save_safetensors(path, file);
}

void save_points(const std::string& path, const es::SparseTensor& voxels, int resolution) {
  const float size = 1.f / float(resolution);
  es::SavePlyOptions options{{size, size, size}, {-0.5, -0.5, -0.5}, {"dx", "dy", "dz"}};
  if (voxels.shape()[-1] == 3) return es::save_ply(path, voxels, options);
  options.channels.assign(trellis::kMaterial.begin(), trellis::kMaterial.end());
  es::save_ply(path, es::round(es::clamp(voxels, 0, 1) * 255).to(es::uint8), options);
}

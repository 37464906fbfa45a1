#include "scene.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <espalier/espalier.hpp>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "points.hpp"

namespace demo {
namespace {

namespace es = espalier;

constexpr int kMeshResolution = 256;

/// Turns z to where y was.
Vec3 stood_up(Vec3 p) { return {p.x, p.z, -p.y}; }

/// Models have y up, and scans z.
void stand_up(std::vector<Vec3>& points, std::optional<Up> up) {
  const Up guess = is_flat(points, &Vec3::z) ? Up::z : Up::y;
  if (up.value_or(guess) == Up::z) std::ranges::transform(points, points.begin(), stood_up);
}

Scene from_mesh(const Request& request) {
  std::vector<Triangle> mesh = read_mesh(request.path);
  if (request.up == Up::z) {
    for (Triangle& triangle : mesh) std::ranges::transform(triangle, triangle.begin(), stood_up);
  }
  const int resolution = request.resolution.value_or(kMeshResolution);
  return {voxelize(mesh, resolution), resolution, std::to_string(mesh.size()) + " triangles"};
}

Scene from_points(const Request& request, const es::PointCloud& cloud) {
  const std::vector<float> values = cloud.points.to_vector<float>();
  const std::size_t width = cloud.points.shape()[1];
  std::vector<Vec3> points;
  for (std::size_t at = 0; at < values.size(); at += width) {
    const Vec3 point{values[at], values[at + 1], values[at + 2]};
    if (std::isfinite(dot(point, point))) points.push_back(point);
  }
  if (points.empty()) throw std::runtime_error("'" + request.path + "' has no finite points");
  stand_up(points, request.up);

  const int resolution = request.resolution ? *request.resolution : fitting_resolution(points);
  Scene scene{voxelize(points, resolution), resolution,
              std::to_string(points.size()) + " points of " + std::to_string(width) + " columns",
              cloud.warnings};
  if (const auto dropped = cloud.dropped + cloud.points.shape()[0] - std::ssize(points)) {
    scene.content += ", and " + std::to_string(dropped) + " without a finite position";
  }
  return scene;
}

es::CoordinateSet checked(const Request& request, const es::Tensor& coords) try {
  return es::CoordinateSet(es::Tensor(coords.to_vector<std::int64_t>(), coords.shape()));
} catch (const es::Error& error) {
  throw std::runtime_error("'" + request.path +
                           "' is integers [N, 4], but not coords: " + error.what());
}

/// The network runs on one item, so a batch gives its largest.
Scene from_coords(const Request& request, const es::Tensor& coords) {
  const es::CoordinateSet set = checked(request, coords);
  if (set.rows() == 0) throw std::runtime_error("'" + request.path + "' has no voxels");
  const std::vector<int> values = coords.to_vector<int>();
  std::vector<std::vector<Vec3>> items(set.items());
  for (std::size_t at = 0; at < values.size(); at += 4) {
    items[values[at]].push_back({1. * values[at + 1], 1. * values[at + 2], 1. * values[at + 3]});
  }
  const auto largest = std::ranges::max_element(items, {}, &std::vector<Vec3>::size);
  stand_up(*largest, request.up);

  const int resolution = request.resolution.value_or(int(bounds_of(*largest).longest()) + 1);
  return {voxelize(*largest, resolution), resolution,
          "item " + std::to_string(largest - items.begin()) + ", the largest of " +
              std::to_string(set.items()) + " with " + std::to_string(set.rows()) + " voxels"};
}

bool is_coords(const es::Tensor& tensor) {
  const bool is_integer = !es::is_floating(tensor.dtype()) && tensor.dtype() != es::boolean;
  return is_integer && tensor.shape().rank() == 2 && tensor.shape()[1] == 4;
}

/// Nothing for any other array. `load_points` reads more kinds than `load_npy`, or says why not.
std::optional<es::Tensor> coords_in_npy(const std::string& path) try {
  const es::Tensor tensor = es::load_npy(path);
  return is_coords(tensor) ? std::optional(tensor) : std::nullopt;
} catch (const es::Error&) {
  return std::nullopt;
}

/// `load_points` gives float32, whatever the array's dtype.
bool may_be_coords(const es::PointCloud& cloud) {
  return cloud.columns.back() == "column_3" &&
         std::ranges::all_of(cloud.points.to_vector<float>(),
                             [](float value) { return value == std::round(value); });
}

Scene from_safetensors(const Request& request) {
  const es::Safetensors file = es::load_safetensors(request.path);
  const es::Tensor& tensor = file.tensors.size() == 1          ? file.tensors.begin()->second
                             : file.tensors.contains("coords") ? file.at("coords")
                                                               : file.at("points");
  if (is_coords(tensor)) return from_coords(request, tensor);
  if (tensor.shape().rank() != 2 || tensor.shape()[1] < 3) {
    throw std::runtime_error("'" + request.path + "' has a tensor of shape " +
                             es::to_string(tensor.shape()) +
                             "; points are [N, 3] or wider, and coords integers [N, 4]");
  }
  return from_points(request, {.points = tensor});
}

bool declares_faces(const std::string& ply) {
  std::ifstream file(ply, std::ios::binary);
  for (std::string previous, word; file >> word && word != "end_header"; previous = word) {
    if (previous != "element" || (word != "face" && word != "tristrips")) continue;
    if (file >> word && word != "0") return true;
  }
  return false;
}

}  // namespace

Scene read_scene(const Request& request) {
  std::string suffix = std::filesystem::path(request.path).extension();
  std::ranges::transform(suffix, suffix.begin(), [](unsigned char c) { return std::tolower(c); });

  if (suffix == ".safetensors") return from_safetensors(request);
  if (suffix == ".npy") {
    if (const auto coords = coords_in_npy(request.path)) return from_coords(request, *coords);
  }
  constexpr std::array kPointSuffixes{".bin", ".ply", ".pcd", ".las", ".laz", ".npy", ".npz",
                                      ".xyz", ".csv", ".tsv", ".txt", ".pts", ".asc"};
  if (std::ranges::count(kPointSuffixes, suffix) == 0) return from_mesh(request);

  // Also for a PLY mesh, because assimp trusts the counts in its header.
  const es::PointCloud cloud =
      es::load_points(request.path, {.columns = request.columns, .recenter = true});
  if (suffix == ".npz" && may_be_coords(cloud)) {
    throw std::runtime_error("'" + request.path + "' has whole numbers [N, 4], which may be " +
                             "coords or points; unzip it, and give the array's .npy file");
  }
  const bool is_mesh = suffix == ".ply" && declares_faces(request.path);
  return is_mesh ? from_mesh(request) : from_points(request, cloud);
}

}  // namespace demo

// Files of points.
#include <cmath>
#include <filesystem>
#include <fstream>

#include "espalier/io/ply.hpp"
#include "fuzz/properties.hpp"
#include "fuzz/targets.hpp"

namespace fuzz {
namespace {

using LoadedCloud = Attempt<es::PointCloud>;

/// With it, no file is refused for the precision of its positions.
constexpr std::array<double, 3> kNoOffset{};

std::size_t records_of(const es::PointCloud& cloud) {
  return cloud.points.shape()[0] + cloud.dropped;
}

LoadedCloud load_cloud(const std::string& path, const es::LoadPointsOptions& options) {
  LoadedCloud cloud = attempt_file([&] { return es::load_points(path, options); });
  if (!cloud) return cloud;
  const std::vector<std::string>& columns = cloud->columns;
  require(cloud->points.shape().slice(1) == es::Shape{std::ssize(columns)} &&
              std::ranges::count(columns, "") == 0,
          "each column has a name");
  const bool may_be_compressed = path.ends_with(".npz") || path.ends_with(".pcd");
  require(may_be_compressed || records_of(*cloud) < std::filesystem::file_size(path) / 2 + 1,
          "a point takes two bytes");
  const std::vector<float> values = cloud->points.to_vector<float>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(i % columns.size() >= 3 || std::isfinite(values[i]), "positions are finite");
  }
  return cloud;
}

void check_saved(const std::string& path, const es::PointCloud& cloud) {
  const auto copy = attempt([&] {
    es::save_ply(path, cloud);
    return es::load_points(path, {.origin = kNoOffset}).points;
  });
  if (copy.refused_with("save_ply: two properties")) return;
  require(copy.has_value(), "what is saved loads");
  const auto same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  require(copy->shape() == cloud.points.shape() &&
              std::ranges::equal(copy->to_vector<float>(), cloud.points.to_vector<float>(), same),
          "what is saved loads the same");
}

}  // namespace

std::string examine_points(const std::string& path) {
  const LoadedCloud cloud = load_cloud(path, {.origin = kNoOffset});
  if (!cloud) return cloud.refusal;

  // Inferring the columns of a .bin file once is enough.
  const auto columns = static_cast<int>(cloud->columns.size());
  require(!path.ends_with(".bin") ||
              records_of(*cloud) * columns * sizeof(float) == std::filesystem::file_size(path),
          "the records fill the file");
  const LoadedCloud plain = load_cloud(path, {.columns = columns});
  require(plain ? identical(plain->points, cloud->points) : plain.refused_with(".recenter"),
          "without an origin, the points are the same or one is asked for");
  const LoadedCloud moved = load_cloud(path, {.columns = columns, .recenter = true});
  require(moved ? moved->points.shape() == cloud->points.shape() : moved.refused_with("origin"),
          "an origin drops no point");

  check_saved(path + ".copy.ply", *cloud);
  return str(join(cloud->columns, " "), ' ', summary(cloud->points), "; dropped ", cloud->dropped);
}

std::string examine_las(const std::string& path) {
  // The highest bits of the point format hand the file to LASzip, which is not ours to fuzz.
  if (std::ifstream(path, std::ios::binary).seekg(104).get() >= 64) return "refused: compressed";
  return examine_points(path);
}

std::string examine_bin(const std::string& path) {
  load_cloud(path, {.columns = 4, .recenter = true});
  return examine_points(path);
}

}  // namespace fuzz

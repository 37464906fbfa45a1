#include "espalier/io/ply.hpp"

#include <cmath>
#include <functional>
#include <set>

#include "io/lines.hpp"
#include "io/point_table.hpp"

namespace espalier {
namespace {

constexpr const char* kSavePly = "save_ply";

/// How a property is stored.
struct Storage {
  const char* name;
  void (*append)(std::string& bytes, double value);
};

template <class T>
void append_as(std::string& bytes, double value) {
  const auto stored = static_cast<T>(value);
  bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
}

constexpr Storage kAsUchar{"uchar", append_as<std::uint8_t>},
    kAsInt{"int", append_as<std::int32_t>}, kAsFloat{"float", append_as<float>},
    kAsDouble{"double", append_as<double>};

struct Property {
  std::string name;
  Storage storage;
  std::function<double(std::int64_t row)> value;
};

/// Positions with an origin added back need more precision than float32, so they are doubles.
Storage position_storage(const detail::Position& origin) {
  detail::check_origin(kSavePly, origin);
  return origin == detail::Position{} ? kAsFloat : kAsDouble;
}

/// Viewers expect colours from 0 to 255 as bytes. The channels must keep a common scale, so they
/// are stored as bytes only if all of them fit.
void store_colors_as_bytes(std::vector<Property>& properties, std::int64_t rows) {
  constexpr std::array kColors{"red", "green", "blue", "alpha"};
  std::vector<Property*> channels;
  for (Property& property : properties) {
    if (std::ranges::count(kColors, property.name) == 0) continue;
    for (std::int64_t row = 0; row < rows; ++row) {
      const double value = property.value(row);
      if (!(value >= 0 && value <= 255 && value == std::floor(value))) return;
    }
    channels.push_back(&property);
  }
  for (Property* channel : channels) channel->storage = kAsUchar;
}

void write_vertices(const std::string& path, std::vector<Property> properties, std::int64_t rows) {
  store_colors_as_bytes(properties, rows);
  std::string bytes =
      detail::str("ply\nformat binary_little_endian 1.0\nelement vertex ", rows, '\n');
  std::set<std::string> names;
  for (Property& property : properties) {
    // A name must be one word in the header, so replace its blanks.
    std::ranges::replace_if(
        property.name, [](unsigned char c) { return c <= ' '; }, '_');
    if (!names.insert(property.name).second) {
      detail::fail(kSavePly, "two properties would be named ", detail::excerpt(property.name));
    }
    bytes += detail::str("property ", property.storage.name, ' ', property.name, '\n');
  }
  bytes += "end_header\n";

  detail::OutputFile file(kSavePly, path);
  file.write(bytes);
  for (std::int64_t row = 0; row < rows; ++row) {
    bytes.clear();
    for (const Property& property : properties) property.storage.append(bytes, property.value(row));
    file.write(bytes);
  }
  file.publish();
}

/// The name given at `index`, or else the default for that column of the file.
std::string name_or_default(const std::vector<std::string>& names, std::size_t index,
                            std::size_t column) {
  return names.empty() || names[index].empty() ? detail::default_column_name(column) : names[index];
}

Storage storage_of(DType dtype) {
  if (is_floating(dtype)) return kAsFloat;
  // The format has no 64-bit integer.
  return dtype == int64 ? kAsDouble : dtype == int32 || dtype == int8 ? kAsInt : kAsUchar;
}

void check_exact_as_double(const Tensor& feats) {
  if (feats.dtype() != int64) return;
  for (const std::int64_t value : feats.to_vector<std::int64_t>()) {
    const auto stored = static_cast<double>(value);
    if (stored < 0x1p63 && static_cast<std::int64_t>(stored) == value) continue;
    detail::fail(kSavePly, "PLY has no 64-bit integer, and a double would round the feature ",
                 value, "; split it into two int32 channels, or use save_safetensors");
  }
}

}  // namespace

void save_ply(const std::string& path, const PointCloud& cloud) {
  const Shape shape = cloud.points.shape();
  if (shape.rank() != 2 || shape[1] < 3 || !is_floating(cloud.points.dtype())) {
    detail::fail(kSavePly, "points must be floating-point [N, 3] or wider, not ",
                 cloud.points.dtype(), ' ', shape);
  }
  const std::size_t width = shape[1];
  if (!cloud.columns.empty() && cloud.columns.size() != width) {
    detail::fail(kSavePly, "the points have ", width, " columns, but there are ",
                 cloud.columns.size(), " names");
  }

  const std::vector<float> values = cloud.points.to_vector<float>();
  std::vector<Property> properties;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    properties.push_back(
        {detail::kAxisNames[axis], position_storage(cloud.origin),
         [&, axis](std::int64_t row) { return cloud.origin[axis] + values[row * width + axis]; }});
  }
  for (std::size_t column = 3; column < width; ++column) {
    properties.push_back({name_or_default(cloud.columns, column, column), kAsFloat,
                          [&, column](std::int64_t row) { return values[row * width + column]; }});
  }
  write_vertices(path, std::move(properties), shape[0]);
}

void save_ply(const std::string& path, const SparseTensor& voxels, const SavePlyOptions& options) {
  const Tensor feats = voxels.feats();
  const std::size_t width = feats.shape().slice(1).numel();
  if (!options.channels.empty() && options.channels.size() != width) {
    detail::fail(kSavePly, "the voxels have ", width, " channels, but there are ",
                 options.channels.size(), " names");
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (options.voxel_size[axis] > 0 && std::isfinite(options.voxel_size[axis])) continue;
    detail::fail(kSavePly, "voxel_size must be positive, not ", options.voxel_size);
  }

  check_exact_as_double(feats);

  const std::vector<int> coords = voxels.coords().to_vector<int>();
  const std::vector<double> values = feats.to_vector<double>();
  std::vector<Property> properties;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const auto centre = [&, axis](std::int64_t row) {
      return options.origin[axis] + (coords[row * 4 + 1 + axis] + 0.5) * options.voxel_size[axis];
    };
    properties.push_back({detail::kAxisNames[axis], position_storage(options.origin), centre});
  }
  for (std::size_t channel = 0; channel < width; ++channel) {
    properties.push_back(
        {name_or_default(options.channels, channel, 3 + channel), storage_of(feats.dtype()),
         [&, channel](std::int64_t row) { return values[row * width + channel]; }});
  }
  properties.push_back({"item", kAsInt, [&](std::int64_t row) { return coords[row * 4]; }});
  write_vertices(path, std::move(properties), voxels.rows());
}

}  // namespace espalier

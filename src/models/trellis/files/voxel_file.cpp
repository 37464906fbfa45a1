// Choosing a voxel file's format, and the attributes by which o-voxel stores an object.
#include <bit>

#include "io/lines.hpp"
#include "io/zip.hpp"
#include "models/trellis/files/formats.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

struct Attribute {
  const char* name;
  std::int64_t channels;
  /// The byte for a file that lacks it.
  int usual;
};

constexpr std::array<Attribute, 4> kMaterialAttributes{
    {{"base_color", 3, 255}, {"metallic", 1, 0}, {"roughness", 1, 255}, {"alpha", 1, 255}}};

/// Returns the coordinates as int32 on the CPU.
Tensor checked_coords(const detail::NamedFile& file, const Tensor& coords) {
  if (coords.ndim() != 2 || coords.shape()[1] != 3 || is_floating(coords.dtype()))
    file.refuse("needs integer coordinates [N, 3], but they are ", coords.dtype(), ' ',
                coords.shape());
  const std::vector<std::int64_t> values = coords.to_vector<std::int64_t>();
  for (const std::int64_t value : values) {
    if (value < 0 || value > kMaxFileCoordinate)
      file.refuse("needs coordinates from 0 to ", kMaxFileCoordinate, ", but one is ", value);
  }
  return {std::vector<int>(values.begin(), values.end()), coords.shape()};
}

}  // namespace

VoxelFile read_voxel_file(const std::string& path) {
  detail::InputFile file("read_voxel_file", path);
  VoxelFile content = file.peek(4) == detail::kZipMagic ? read_npz(file) : read_vxz(file);
  content.coords = checked_coords(file, content.coords);
  return content;
}

bool is_voxel_file(const std::string& path) {
  const std::string name = detail::lower_case(path);
  return name.ends_with(".npz") || name.ends_with(".vxz");
}

void write_voxel_file(const std::string& path, const VoxelFile& content) {
  detail::OutputFile file("write_voxel_file", path);
  if (!is_voxel_file(path)) file.refuse("must end in .npz or .vxz");
  const VoxelFile checked{checked_coords(file, content.coords), content.attributes};
  for (const auto& [name, values] : content.attributes) {
    if (values.ndim() == 0 || values.shape()[0] != content.coords.shape()[0])
      file.refuse("would have ", content.coords.shape()[0], " voxels, but ", name, " is ",
                  values.shape());
  }
  detail::lower_case(path).ends_with(".npz") ? write_npz(file, checked) : write_vxz(file, checked);
  file.publish();
}

Voxels read_voxels(const std::string& path, int resolution) {
  const VoxelFile file = read_voxel_file(path);
  const std::int64_t rows = file.coords.shape()[0];
  const auto refuse = [&](const auto&... parts) {
    detail::fail("read_voxels", '\'', path, "' ", parts...);
  };
  const auto has = [&](const char* name) { return file.attributes.contains(name); };
  const auto bytes = [&](const char* name, std::int64_t channels) -> Dense {
    if (!has(name)) refuse("has no attribute '", name, "', so it holds no surface");
    const Tensor& values = file.attributes.at(name);
    if (values.dtype() != uint8 || values.numel() != rows * channels || values.ndim() == 0 ||
        values.shape()[0] != rows)
      refuse("must have ", name, " as uint8 ", Shape{rows, channels}, ", but has ", values.dtype(),
             ' ', values.shape());
    return values.reshape({rows, channels}).float32();
  };
  if (rows == 0) refuse("has no voxels");
  const int least = file.coords.max().item<int>() + 1;
  if (resolution == 0) resolution = int(std::bit_ceil(unsigned(least)));
  if (resolution < least) refuse("needs a resolution of at least ", least, ", not ", resolution);

  const Tensor coords = cat({Dense(zeros({rows, 1}, int32)), Dense(file.coords)}, 1);
  const Tensor offsets =
      bytes(has("vertices") && !has("dual_vertices") ? "vertices" : "dual_vertices", 3) / 255;
  SparseTensor vertices;
  try {
    vertices = {offsets, coords, {.grid = resolution}};
  } catch (const Error& error) {
    refuse("is no set of voxels: ", error.what());
  }
  const Dense shifted = floor(bytes("intersected", 1) / Tensor({1.f, 2.f, 4.f}, {3}));
  Voxels voxels{{vertices, vertices.replace(shifted != 2 * floor(shifted / 2))}, {}, resolution};
  if (std::ranges::none_of(kMaterialAttributes, has, &Attribute::name)) return voxels;
  std::vector<Dense> parts;
  parts.reserve(kMaterialAttributes.size());
  for (const auto& [name, channels, usual] : kMaterialAttributes)
    parts.push_back(has(name) ? bytes(name, channels) : full({rows, channels}, float(usual)));
  voxels.material = vertices.replace(cat(parts, 1) / 255);
  return voxels;
}

void write_voxels(const std::string& path, const Voxels& voxels) {
  check_voxels("write_voxels", voxels);
  const SparseTensor vertices = voxels.surface.vertices[0];
  const Tensor bits = Tensor({1.f, 2.f, 4.f}, {3}).to(vertices.device());
  VoxelFile file{slice(vertices.coords(), 1, {1}), {}};
  file.attributes["dual_vertices"] = as_bytes(vertices.feats());
  file.attributes["intersected"] =
      sum((voxels.surface.intersected[0].feats() != 0) * bits, 1, true).to(uint8);
  std::int64_t first = 0;
  for (const auto& [name, channels, usual] : kMaterialAttributes) {
    if (voxels.material.defined())
      file.attributes[name] =
          as_bytes(slice(voxels.material[0].feats(), 1, {first, first + channels}));
    first += channels;
  }
  write_voxel_file(path, file);
}

}  // namespace espalier::models::trellis

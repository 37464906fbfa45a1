// Writing a textured mesh as binary glTF 2.0.
#include <future>
#include <nlohmann/json.hpp>

#include "io/file.hpp"
#include "models/trellis/mesh/mesh.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

using Json = nlohmann::json;

constexpr int kFloat = 5126, kUnsigned = 5125, kVertexData = 34962, kIndexData = 34963;
constexpr int kClampToEdge = 33071;

void pad(std::string& chunk, char filler) { chunk.resize((chunk.size() + 3) / 4 * 4, filler); }

void write_container(const std::string& path, std::string text, const std::string& binary) {
  pad(text, ' ');
  const std::size_t total = 28 + text.size() + binary.size();
  if (!std::in_range<std::uint32_t>(total)) throw Error("a GLB file cannot exceed 4 GB");
  const auto word = [](std::size_t value) {
    return std::string(view_of(std::array{std::uint32_t(value)}));
  };
  detail::OutputFile file("save_glb", path);
  file.write(detail::str("glTF", word(2), word(total), word(text.size()), "JSON", text,
                         word(binary.size()), "BIN", '\0'));
  file.write(binary);
  file.publish();
}

}  // namespace

void TexturedMesh::save_glb(const std::string& path) const {
  check_mesh("save_glb", *this);
  auto color_png = std::async(std::launch::async, encode_png, std::cref(base_color));
  Json file = Json::parse(R"({
    "asset": {"version": "2.0", "generator": "Espalier"},
    "scene": 0, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2},
                                "indices": 3, "material": 0}]}],
    "materials": [{"doubleSided": true, "pbrMetallicRoughness": {
      "baseColorTexture": {"index": 0}, "metallicRoughnessTexture": {"index": 1}}}],
    "textures": [{"source": 0, "sampler": 0}, {"source": 1, "sampler": 0}],
    "images": [{"bufferView": 5, "mimeType": "image/png"},
               {"bufferView": 4, "mimeType": "image/png"}]})");
  file["materials"][0]["alphaMode"] = blends ? "BLEND" : "OPAQUE";
  file["samplers"][0] = {{"wrapS", kClampToEdge}, {"wrapT", kClampToEdge}};

  std::string binary;
  const auto add_view = [&](std::string_view data, Json view) {
    view.update({{"buffer", 0}, {"byteOffset", binary.size()}, {"byteLength", data.size()}});
    file["bufferViews"].push_back(view);
    pad(binary.append(data), '\0');
  };
  const auto add_accessor = [&](const Tensor& values, const char* type) {
    const bool is_index = values.dtype() == int32;
    file["accessors"].push_back({{"bufferView", file["bufferViews"].size()},
                                 {"type", type},
                                 {"componentType", is_index ? kUnsigned : kFloat},
                                 {"count", is_index ? values.numel() : values.shape()[0]}});
    add_view(bytes_of(values), {{"target", is_index ? kIndexData : kVertexData}});
  };
  add_accessor(vertices, "VEC3");
  add_accessor(normals, "VEC3");
  add_accessor(uv, "VEC2");
  add_accessor(faces, "SCALAR");
  const auto [low, high] = bounds_of(rows_as<glm::vec3>(vertices));
  file["accessors"][0].update({{"min", {low.x, low.y, low.z}}, {"max", {high.x, high.y, high.z}}});
  add_view(encode_png(metallic_roughness), Json::object());
  add_view(color_png.get(), Json::object());
  file["buffers"][0]["byteLength"] = binary.size();
  write_container(path, file.dump(), binary);
}

}  // namespace espalier::models::trellis

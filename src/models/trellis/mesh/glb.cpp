// Writing a textured mesh as binary glTF 2.0.
#include <meshoptimizer.h>
#include <stb/stb_image_write.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <span>

#include "finish.hpp"

namespace trellis {
namespace {

using Json = nlohmann::json;

constexpr int kFloat = 5126, kUnsigned = 5125, kVertexData = 34962, kIndexData = 34963;
constexpr int kClampToEdge = 33071;
/// Faces whose normals have a smaller cosine meet in a crease, which is not shaded smoothly.
constexpr float kCrease = 0.7f;

struct Vertex {
  glm::vec3 position, normal;
  glm::vec2 uv;
};

/// One vertex for each corner of each face.
std::vector<Vertex> corners_of(const Mesh& mesh, const Atlas& atlas, const glm::dmat4& placement) {
  std::vector<std::vector<glm::vec3>> normals_at(mesh.vertices.size());
  for (std::size_t face = 0; face < mesh.faces.size(); ++face) {
    for (const unsigned vertex : mesh.faces[face]) normals_at[vertex].push_back(mesh.normal(face));
  }
  std::vector<Vertex> corners;
  for (std::size_t face = 0; face < mesh.faces.size(); ++face) {
    const glm::vec3 own = unit(mesh.normal(face));
    for (int corner = 0; corner < 3; ++corner) {
      const unsigned vertex = mesh.faces[face][corner];
      glm::dvec3 sum(0);
      for (const glm::vec3 normal : normals_at[vertex]) {
        if (dot(own, normal) >= kCrease * length(normal)) sum += normal;
      }
      corners.push_back({placement * glm::dvec4(mesh.vertices[vertex], 1),
                         normalize(glm::dmat3(placement) * sum),
                         atlas.corners[face][corner] / float(atlas.size)});
    }
  }
  return corners;
}

std::string png_of(const Picture& picture) {
  std::string png;
  const auto append = [](void* to, void* data, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(data), size);
  };
  if (stbi_write_png_to_func(append, &png, picture.width, picture.height, 4, picture.pixels.data(),
                             0) == 0) {
    throw es::Error("there is not enough memory to encode a texture");
  }
  return png;
}

template <class Range>
std::string_view view_of(const Range& values) {
  return {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()};
}

void pad(std::string& chunk, char filler) { chunk.resize((chunk.size() + 3) / 4 * 4, filler); }

void write_container(const std::string& path, std::string text, const std::string& binary) {
  pad(text, ' ');
  const std::size_t total = 28 + text.size() + binary.size();
  if (!std::in_range<std::uint32_t>(total)) throw es::Error("a GLB file cannot exceed 4 GB");
  const auto word = [](std::size_t value) {
    return std::string(view_of(std::array{std::uint32_t(value)}));
  };
  // The file is renamed into place, so a failure leaves an earlier one whole.
  const std::string partial = path + ".partial";
  std::ofstream out(partial, std::ios::binary);
  out << "glTF" << word(2) << word(total) << word(text.size()) << "JSON" << text
      << word(binary.size()) << "BIN" << '\0' << binary;
  out.close();
  if (!out) throw es::Error("cannot write '" + path + "'");
  std::filesystem::rename(partial, path);
}

}  // namespace

void save_glb(const std::string& path, const Mesh& mesh, const Atlas& atlas,
              const Textures& textures, const glm::dmat4& placement, bool blends) {
  auto base_color = std::async(std::launch::async, png_of, std::cref(textures.base_color));
  const std::vector<Vertex> corners = corners_of(mesh, atlas, placement);
  std::vector<unsigned> indices(corners.size());
  std::vector<Vertex> vertices(meshopt_generateVertexRemap(
      indices.data(), nullptr, corners.size(), corners.data(), corners.size(), sizeof(Vertex)));
  glm::vec3 low(HUGE_VALF), high(-HUGE_VALF);
  for (std::size_t i = 0; i < corners.size(); ++i) {
    vertices[indices[i]] = corners[i];
    low = min(low, corners[i].position), high = max(high, corners[i].position);
  }

  Json file = Json::parse(R"({
    "asset": {"version": "2.0", "generator": "Espalier"},
    "scene": 0, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2},
                                "indices": 3, "material": 0}]}],
    "materials": [{"doubleSided": true, "pbrMetallicRoughness": {
      "baseColorTexture": {"index": 0}, "metallicRoughnessTexture": {"index": 1}}}],
    "textures": [{"source": 0, "sampler": 0}, {"source": 1, "sampler": 0}],
    "images": [{"bufferView": 3, "mimeType": "image/png"},
               {"bufferView": 2, "mimeType": "image/png"}]})");
  file["materials"][0]["alphaMode"] = blends ? "BLEND" : "OPAQUE";
  file["samplers"][0] = {{"wrapS", kClampToEdge}, {"wrapT", kClampToEdge}};

  std::string binary;
  const auto add_view = [&](std::string_view data, Json view) {
    view.update({{"buffer", 0}, {"byteOffset", binary.size()}, {"byteLength", data.size()}});
    file["bufferViews"].push_back(view);
    pad(binary.append(data), '\0');
  };
  add_view(view_of(vertices), {{"target", kVertexData}, {"byteStride", sizeof(Vertex)}});
  add_view(view_of(indices), {{"target", kIndexData}});
  add_view(png_of(textures.metallic_roughness), Json::object());
  add_view(base_color.get(), Json::object());
  file["buffers"][0]["byteLength"] = binary.size();

  const auto add_accessor = [&](int view, std::size_t offset, const char* type) {
    file["accessors"].push_back({{"bufferView", view},
                                 {"byteOffset", offset},
                                 {"type", type},
                                 {"componentType", view == 0 ? kFloat : kUnsigned},
                                 {"count", view == 0 ? vertices.size() : indices.size()}});
  };
  add_accessor(0, offsetof(Vertex, position), "VEC3");
  add_accessor(0, offsetof(Vertex, normal), "VEC3");
  add_accessor(0, offsetof(Vertex, uv), "VEC2");
  add_accessor(1, 0, "SCALAR");
  file["accessors"][0].update({{"min", {low.x, low.y, low.z}}, {"max", {high.x, high.y, high.z}}});
  write_container(path, file.dump(), binary);
}

}  // namespace trellis

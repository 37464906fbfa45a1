#include "models/trellis/mesh/materials.hpp"

#include <assimp/GltfMaterial.h>

#include <charconv>
#include <glm/gtc/color_space.hpp>
#include <optional>
#include <span>

#include "espalier/models/trellis/picture.hpp"
#include "models/trellis/mesh/raster.hpp"

namespace espalier::models::trellis {

struct WrappedTexture {
  /// The picture, and then its mip levels.
  std::vector<Picture> levels;
  std::array<aiTextureMapMode, 3> wrap;
  /// Which of a mesh's texture coordinates it uses.
  unsigned channel;

  /// Filters trilinearly, over about `footprint` of the texture's area.
  glm::vec4 at(glm::vec2 uv, float footprint) const {
    const float wanted = std::log2(footprint * float(levels[0].pixels.size())) / 2;
    if (!(wanted > 0)) return at(levels[0], uv);
    const float level = std::min(wanted, float(levels.size() - 1));
    return mix(at(levels[int(level)], uv), at(levels[int(std::ceil(level))], uv),
               glm::fract(level));
  }

  /// In assimp, v runs upwards.
  glm::vec4 at(const Picture& picture, glm::vec2 uv) const {
    const glm::dvec2 place(uv.x * picture.width - 0.5, (1. - uv.y) * picture.height - 0.5);
    const glm::vec2 t = fract(place);
    const auto texel = [&](int dx, int dy) {
      const auto [r, g, b, a] = picture.at(wrapped(place.x + dx, picture.width, wrap[0]),
                                           wrapped(place.y + dy, picture.height, wrap[1]));
      return glm::vec4(r, g, b, a) / 255.f;
    };
    return mix(mix(texel(0, 0), texel(1, 0), t.x), mix(texel(0, 1), texel(1, 1), t.x), t.y);
  }

  static int wrapped(double place, int size, aiTextureMapMode mode) {
    place = std::isfinite(place) ? std::floor(place) : 0;
    if (mode == aiTextureMapMode_Wrap) place = glm::mod<double>(place, size);
    if (mode == aiTextureMapMode_Mirror)
      place = size - 0.5 - std::abs(glm::mod(place, 2. * size) - (size - 0.5));
    return int(std::clamp<double>(place, 0, size - 1));
  }
};

namespace {

std::vector<Picture> with_mip_levels(Picture picture) {
  std::vector<Picture> levels;
  levels.push_back(std::move(picture));
  while (levels.back().pixels.size() > 1) {
    const Picture& fine = levels.back();
    Picture half((fine.width + 1) / 2, (fine.height + 1) / 2);
    for (int y = 0; y < half.height; ++y) {
      for (int x = 0; x < half.width; ++x) {
        glm::ivec4 sum(2);
        for (int i = 0; i < 4; ++i) {
          const auto [r, g, b, a] = fine.at(std::min(2 * x + i % 2, fine.width - 1),
                                            std::min(2 * y + i / 2, fine.height - 1));
          sum += glm::ivec4(r, g, b, a);
        }
        for (int c = 0; c < 4; ++c) half.at(x, y)[c] = std::uint8_t(sum[c] / 4);
      }
    }
    levels.push_back(std::move(half));
  }
  return levels;
}

/// Finds a texture's file. Exporters also write Windows paths, and paths on their own machine.
std::filesystem::path texture_path(const std::filesystem::path& folder, std::string name,
                                   bool is_uri) {
  for (std::size_t at = 0; is_uri && at + 2 < name.size(); ++at) {
    unsigned char code = 0;
    const char* const end = name.data() + at + 3;
    if (name[at] == '%' && std::from_chars(end - 2, end, code, 16).ptr == end)
      name.replace(at, 3, 1, char(code));
  }
  std::ranges::replace(name, '\\', '/');
  const std::filesystem::path given = folder / name, beside = folder / given.filename();
  return !exists(given) && exists(beside) ? beside : given;
}

/// What a mesh's vertex colours are divided by, and what is added to their alpha. Some files count
/// to 255, and assimp gives an alpha of 0 to glTF's colours that have none.
std::pair<float, float> color_scale(const aiMesh& part) {
  const std::span colors(part.mColors[0], part.HasVertexColors(0) ? part.mNumVertices : 0);
  const auto is_byte = [](const aiColor4D& c) { return std::max({c.r, c.g, c.b}) >= 2; };
  const auto is_clear = [](const aiColor4D& c) { return c.a == 0; };
  return {std::ranges::any_of(colors, is_byte) ? 255 : 1, std::ranges::all_of(colors, is_clear)};
}

}  // namespace

struct Materials::Surface {
  Surface(const aiScene& scene, const aiMaterial& material, const std::filesystem::path& folder) {
    const auto texture = [&](aiTextureType type) -> std::optional<WrappedTexture> {
      aiString name;
      unsigned channel = 0;
      std::array wrap{aiTextureMapMode_Wrap, aiTextureMapMode_Wrap, aiTextureMapMode_Wrap};
      if (material.GetTexture(type, 0, &name, nullptr, &channel, nullptr, nullptr, wrap.data()) !=
          AI_SUCCESS) {
        return {};
      }
      const aiTexture* inside = scene.GetEmbeddedTexture(name.C_Str());
      return {{with_mip_levels(inside != nullptr
                                   ? decode_texture({reinterpret_cast<const char*>(inside->pcData),
                                                     inside->mWidth})
                                   : read_picture(texture_path(folder, name.C_Str(), is_gltf),
                                                  /*is_texture=*/true)),
               wrap, channel}};
    };
    aiString mode;
    is_gltf = material.Get(AI_MATKEY_GLTF_ALPHAMODE, mode) == AI_SUCCESS;
    aiColor4D diffuse(1, 1, 1, 1);
    material.Get(AI_MATKEY_COLOR_DIFFUSE, diffuse);
    if (!is_gltf) material.Get(AI_MATKEY_OPACITY, diffuse.a);
    material.Get(AI_MATKEY_METALLIC_FACTOR, metallic);
    material.Get(AI_MATKEY_ROUGHNESS_FACTOR, roughness);
    base_color = texture(aiTextureType_DIFFUSE);
    if (is_gltf) metallic_roughness = texture(aiTextureType_UNKNOWN);
    color = {diffuse.r, diffuse.g, diffuse.b, diffuse.a};
    if (mode == aiString("OPAQUE")) cutoff = 0;
    if (mode == aiString("MASK")) material.Get(AI_MATKEY_GLTF_ALPHACUTOFF, cutoff.emplace(0.5f));
  }

  /// In glTF, a colour that is not a texel is linear, and all multiply. In the other formats, a
  /// texture or the vertices' colours replace the material's.
  bool is_gltf;
  glm::vec4 color;
  float metallic = 0, roughness = 1;
  /// If it is set, alpha is 1 from there up and 0 below.
  std::optional<float> cutoff;
  std::optional<WrappedTexture> base_color, metallic_roughness;
};

void Materials::add_face(const aiScene& scene, const aiMesh& part, const Face& vertices) {
  std::shared_ptr<const Surface>& surface = surfaces_[part.mMaterialIndex];
  if (!surface)
    surface = std::make_shared<Surface>(scene, *scene.mMaterials[part.mMaterialIndex], folder_);
  if (!color_scales_.contains(&part)) color_scales_[&part] = color_scale(part);
  const auto [brightest, missing_alpha] = color_scales_[&part];
  Painting& painting = paintings_.emplace_back(Painting{surface.get(), {}, {}, {}});
  for (int corner = 0; corner < 3; ++corner) {
    const unsigned vertex = vertices[corner];
    const auto uv_for = [&](const std::optional<WrappedTexture>& texture) {
      if (!texture || !part.HasTextureCoords(texture->channel)) return glm::vec2(0);
      const aiVector3D uv = part.mTextureCoords[texture->channel][vertex];
      return glm::vec2(uv.x, uv.y);
    };
    painting.color_uv[corner] = uv_for(surface->base_color);
    painting.finish_uv[corner] = uv_for(surface->metallic_roughness);
    glm::vec4& color = painting.colors[corner] = surface->color;
    if (!surface->is_gltf && (surface->base_color || part.HasVertexColors(0)))
      color = {1, 1, 1, color.a};
    if (part.HasVertexColors(0)) {
      const aiColor4D own = part.mColors[0][vertex];
      color *= glm::vec4(glm::vec3(own.r, own.g, own.b) / brightest, own.a + missing_alpha);
    }
  }
}

Material Materials::operator()(std::size_t face, glm::dvec3 weights, float area) const {
  const auto& [surface, color_uv, finish_uv, colors] = paintings_.at(face);
  const auto texel = [&](const std::optional<WrappedTexture>& texture, const auto& uv) {
    return texture ? texture->at(
                         blend(uv, weights),
                         std::abs(determinant(glm::mat2(uv[1] - uv[0], uv[2] - uv[0]))) / 2 / area)
                   : glm::vec4(1);
  };
  const glm::vec4 tint = blend(colors, weights),
                  finish = texel(surface->metallic_roughness, finish_uv);
  glm::vec4 color = texel(surface->base_color, color_uv);
  color = surface->is_gltf ? convertLinearToSRGB(convertSRGBToLinear(color) * tint) : color * tint;
  if (surface->cutoff) color.a = color.a >= *surface->cutoff ? 1 : 0;
  return {color.r, color.g, color.b, surface->metallic * finish.b, surface->roughness * finish.g,
          color.a};
}

}  // namespace espalier::models::trellis

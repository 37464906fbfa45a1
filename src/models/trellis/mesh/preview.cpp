// Pictures of meshes and of voxels.
#include <glm/gtc/matrix_transform.hpp>
#include <glm/gtc/type_ptr.hpp>

#include "cpu/parallel.hpp"
#include "models/trellis/mesh/raster.hpp"
#include "models/trellis/mesh/source.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

constexpr int kViewSize = 512;

/// An orthographic view, from a little above. Lengths are in pixels, and depth grows towards the
/// eye.
class View {
 public:
  View(const Bounds& bounds, int size, double degrees)
      : size_(size), samples_(std::size_t(size) * size) {
    const double zoom = size / std::max(distance(bounds.low, bounds.high), 1e-30);
    glm::dmat4 m =
        glm::scale(translate(glm::dmat4(1), {size / 2, size / 2, 0}), {zoom, -zoom, zoom});
    m = rotate(rotate(m, glm::radians(20.), {1, 0, 0}), glm::radians(degrees), {0, 1, 0});
    to_pixels = translate(m, -(bounds.low + bounds.high) / 2.);
  }

  template <class Color>
  void plot(int x, int y, double depth, const Color& color) {
    if (depth > depth_at(x, y) && is_inside(x, y))
      samples_[y * size_ + x] = {float(depth), color()};
  }

  /// Lights each pixel by the slope of the depth over `step` pixels, and copies it into `picture`.
  void shade(int step, Picture& picture, int left, int top) const {
    const glm::vec3 light = normalize(glm::vec3(-0.4, -0.5, 1));
    for (int y = 0; y < size_; ++y) {
      for (int x = 0; x < size_; ++x) {
        const Sample& sample = samples_[y * size_ + x];
        Picture::Pixel& pixel = picture.at(left + x, top + y) = {255, 255, 255, 255};
        if (std::isinf(sample.depth)) continue;
        // The gentler side gives the slope, since the other may cross an outline.
        const auto slope = [&](int dx, int dy) {
          const float ahead = depth_at(x + dx, y + dy) - sample.depth,
                      behind = sample.depth - depth_at(x - dx, y - dy);
          if (std::abs(ahead - behind) < 2.f * float(step))
            return (ahead + behind) / float(2 * step);
          return std::clamp((std::abs(ahead) < std::abs(behind) ? ahead : behind) / float(step),
                            -9.f, 9.f);
        };
        const glm::vec3 normal = normalize(glm::vec3(-slope(step, 0), -slope(0, step), 1));
        const float lit = 0.45f + 0.55f * std::max(dot(normal, light), 0.f);
        for (int c = 0; c < 3; ++c) pixel[c] = std::uint8_t(lit * float(sample.color[c]));
      }
    }
  }

  glm::dmat4 to_pixels{};

 private:
  struct Sample {
    float depth = -HUGE_VALF;
    Picture::Pixel color{};
  };

  bool is_inside(int x, int y) const { return x >= 0 && y >= 0 && x < size_ && y < size_; }
  float depth_at(int x, int y) const {
    return is_inside(x, y) ? samples_[y * size_ + x].depth : -HUGE_VALF;
  }

  int size_;
  std::vector<Sample> samples_;
};

/// `draw(view)` plots the object, and returns the step for shading.
template <class Draw>
Picture four_views(const Bounds& bounds, int size, const Draw& draw) {
  Picture picture(2 * size, 2 * size);
  detail::cpu::parallel_for(4, [&](std::int64_t side) {
    View view(bounds, size, -30. - 90. * double(side));
    view.shade(draw(view), picture, int(side % 2) * size, int(side / 2) * size);
  });
  return picture;
}

}  // namespace

Picture preview(const TexturedMesh& mesh) {
  check_mesh("preview", mesh);
  const auto vertices = rows_as<glm::vec3>(mesh.vertices);
  const auto uv = rows_as<glm::vec2>(mesh.uv);
  const auto faces = rows_as<Face>(mesh.faces);
  const Picture& texture = mesh.base_color;
  const glm::vec2 size(texture.width, texture.height);
  const Picture large = four_views(bounds_of(vertices), 2 * kViewSize, [&](View& view) {
    for (const Face& face : faces) {
      const auto seen = [&](int i) {
        return glm::dvec3(view.to_pixels * glm::dvec4(vertices[face[i]], 1));
      };
      const std::array corners{seen(0), seen(1), seen(2)};
      for_each_inside({corners[0], corners[1], corners[2]}, [&](int x, int y, glm::dvec3 weights) {
        view.plot(x, y, blend(corners, weights).z, [&] {
          const glm::vec2 place = blend(std::array{uv[face[0]], uv[face[1]], uv[face[2]]}, weights);
          const glm::ivec2 texel = glm::clamp(place * size, glm::vec2(0), size - 1.f);
          return texture.at(texel.x, texel.y);
        });
      });
    }
    return 1;
  });
  return resized(large, 2 * kViewSize, 2 * kViewSize);
}

Picture preview(const Voxels& voxels) {
  check_voxels("preview", voxels);
  const SparseTensor first = voxels.surface.vertices[0];
  const auto colors =
      rows_as<Picture::Pixel>(as_bytes(slice(material_or_clay(voxels)[0].feats(), 1, {0, 4})));
  const Dense in_grid = slice(first.coords(), 1, {1}) + first.feats().float32();
  auto points = rows_as<glm::vec3>(in_grid);
  for (glm::vec3& point : points) point = {point.x, point.z, -point.y};
  const auto [low, high] = bounds_of(points);
  return four_views({low - 1., high + 1.}, kViewSize, [&](View& view) {
    const double radius = std::max(0.9 * length(view.to_pixels[0]), 0.7);
    for (std::size_t i = 0; i < points.size(); ++i) {
      const glm::dvec3 seen = view.to_pixels * glm::dvec4(points[i], 1);
      for (int y = int(std::ceil(seen.y - radius)); y <= seen.y + radius; ++y) {
        for (int x = int(std::ceil(seen.x - radius)); x <= seen.x + radius; ++x)
          view.plot(x, y, seen.z, [&] { return colors[i]; });
      }
    }
    return int(2 + 2 * radius);
  });
}

}  // namespace espalier::models::trellis

// An orthographic camera, a depth buffer, and occlusion estimated from that buffer.
#include "picture.hpp"

#include <png.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "points.hpp"

namespace demo {
namespace {

constexpr int kPixels = 900, kOversampling = 2, kSamples = kPixels * kOversampling;
constexpr std::array<Vec3, 3> kAxes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

/// Maps the grid to samples: x to the right, y down, and z towards the viewer.
class Camera {
 public:
  explicit Camera(const std::vector<Voxel>& voxels) {
    std::vector<Vec3> centres(voxels.size());
    std::ranges::transform(voxels, centres.begin(), &Voxel::centre);
    // A scan is seen from above, and along its street.
    const bool scan = is_flat(centres, &Vec3::y);
    const Vec3 size = bulk_of(centres).size();
    const Vec3 along_street = size.x > size.z ? Vec3{-1, 0.9, 0.38} : Vec3{-0.38, 0.9, 1};
    toward_ = unit(scan ? along_street : Vec3{-0.38, 0.3, 1});
    right_ = unit(cross(kAxes[1], toward_));
    down_ = cross(right_, toward_);

    for (Vec3& centre : centres) centre = turn(centre);
    // Strays are cropped where they would leave the rest a speck.
    const Bounds all = bounds_of(centres), bulk = bulk_of(centres);
    const Bounds bounds = scan && all.longest() > 1.7 * bulk.longest() ? bulk : all;
    // A cube reaches less than 1 beyond its centre.
    scale_ = 0.88 * kSamples / (std::max(bounds.size().x, bounds.size().y) + 2);
    origin_ = Vec3{kSamples / 2., kSamples / 2., 0} - scale_ * bounds.centre();
  }

  Vec3 turn(Vec3 v) const { return {dot(v, right_), dot(v, down_), dot(v, toward_)}; }
  Vec3 direction(Vec3 v) const { return scale_ * turn(v); }
  Vec3 position(Vec3 p) const { return origin_ + direction(p); }

 private:
  Vec3 toward_, right_, down_, origin_;
  double scale_;
};

struct Offset {
  int x, y;
};

struct Sample {
  float depth = -HUGE_VALF;
  int voxel = -1;
  int face = 0;  ///< The axis that the face is normal to.
};

class Canvas {
 public:
  const Sample& at(int x, int y) const { return samples_[index(x, y)]; }

  /// Draws the parallelogram of the points `centre + s u + t v` with |s|, |t| ≤ ½.
  void fill(Vec3 centre, Vec3 u, Vec3 v, int voxel, int face) {
    // Faces overlap slightly, so that rounding leaves no crack between them.
    constexpr double kHalf = 0.5001;
    const double area = u.x * v.y - u.y * v.x;
    const double width = kHalf * (std::abs(u.x) + std::abs(v.x));
    const double height = kHalf * (std::abs(u.y) + std::abs(v.y));
    const double right = std::min(centre.x + width, kSamples - 1.);
    const double bottom = std::min(centre.y + height, kSamples - 1.);
    for (int y = std::max(int(centre.y - height), 0); y <= bottom; ++y) {
      for (int x = std::max(int(centre.x - width), 0); x <= right; ++x) {
        const double dx = x - centre.x, dy = y - centre.y;
        const double s = (dx * v.y - dy * v.x) / area, t = (dy * u.x - dx * u.y) / area;
        const auto depth = float(centre.z + s * u.z + t * v.z);
        if (std::abs(s) <= kHalf && std::abs(t) <= kHalf && depth > at(x, y).depth) {
          samples_[index(x, y)] = {depth, voxel, face};
        }
      }
    }
  }

  /// From 0 to 1: how far a sample lies in a hollow. Opposite sides are averaged, so that a mere
  /// slope does not count.
  double occlusion(int x, int y) const {
    constexpr std::array<Offset, 4> kDirections{{{3, 1}, {-1, 3}, {2, -2}, {2, 2}}};
    constexpr std::array kSteps{2, 5, 9, 15};
    double sum = 0;
    for (const int step : kSteps) {
      for (const Offset along : kDirections) {
        const auto rise = [&](int steps) {
          const double height = at(x + steps * along.x, y + steps * along.y).depth - at(x, y).depth;
          return std::clamp(height / (3 * step), -1.5, 1.5);
        };
        sum += std::clamp(rise(step) + rise(-step), 0., 1.);
      }
    }
    return sum / (kSteps.size() * kDirections.size());
  }

 private:
  static std::size_t index(int x, int y) {
    return std::clamp(y, 0, kSamples - 1) * kSamples + std::clamp(x, 0, kSamples - 1);
  }

  std::vector<Sample> samples_ = std::vector<Sample>(kSamples * kSamples);
};

/// The side of a surface that the viewer sees, since a mesh may be wound either way.
Vec3 facing(Vec3 normal) { return normal.z < 0 ? -1 * normal : normal; }

Vec3 lit(Vec3 color, Vec3 normal, double occlusion) {
  static const Vec3 key = unit({-0.45, -0.7, 0.6}), halfway = unit(key + kAxes[2]);
  const double diffuse = 0.26 + 0.95 * std::max(dot(normal, key), 0.);
  const double gloss = 0.1 * std::pow(std::max(dot(normal, halfway), 0.), 24);
  return (1 - 0.85 * occlusion) * (diffuse * color + Vec3{gloss, gloss, gloss});
}

void write_png(const std::vector<std::uint8_t>& rgb, const std::string& path) {
  const auto width = png_uint_32(rgb.size() / 3 / kPixels);
  png_image image{
      .version = PNG_IMAGE_VERSION, .width = width, .height = kPixels, .format = PNG_FORMAT_RGB};
  if (png_image_write_to_file(&image, path.c_str(), 0, rgb.data(), 0, nullptr) == 0) {
    throw std::runtime_error("cannot write '" + path + "': " + image.message);
  }
}

std::vector<std::uint8_t> render(const std::vector<Voxel>& voxels,
                                 const std::vector<Vec3>& colors) {
  if (voxels.empty()) return std::vector<std::uint8_t>(3 * kPixels * kPixels);
  const Camera camera(voxels);
  Canvas canvas;
  for (std::size_t voxel = 0; voxel < voxels.size(); ++voxel) {
    const Vec3 centre = camera.position(voxels[voxel].centre());
    for (int face = 0; face < 3; ++face) {
      const auto edge = [&](int offset) { return camera.direction(kAxes[(face + offset) % 3]); };
      canvas.fill(centre + 0.5 * facing(edge(0)), edge(1), edge(2), int(voxel), face);
    }
  }

  const auto shade = [&](int x, int y) {
    const Sample& sample = canvas.at(x, y);
    if (sample.voxel < 0) return Vec3{0.006, 0.007, 0.011};
    // The surface's normal shows the shape, and the face's shows the voxels.
    const Vec3 normal = unit(facing(camera.turn(voxels[sample.voxel].normal)) +
                             0.4 * facing(camera.turn(kAxes[sample.face])));
    return lit(colors[sample.voxel], normal, canvas.occlusion(x, y));
  };

  std::vector<std::uint8_t> rgb;
  for (int y = 0; y < kSamples; y += kOversampling) {
    for (int x = 0; x < kSamples; x += kOversampling) {
      constexpr int kCount = kOversampling * kOversampling;
      Vec3 mean;
      for (int i = 0; i < kCount; ++i) {
        mean = mean + 1. / kCount * shade(x + i % kOversampling, y + i / kOversampling);
      }
      for (const double level : {mean.x, mean.y, mean.z}) {
        rgb.push_back(std::uint8_t(std::lround(255 * std::pow(std::min(level, 1.), 1 / 2.2))));
      }
    }
  }
  return rgb;
}

}  // namespace

void draw(const std::vector<Voxel>& voxels, const std::vector<Vec3>& colors,
          const std::string& path) {
  write_png(render(voxels, colors), path);
}

void draw(const std::vector<Panel>& panels, const std::string& path) {
  constexpr std::size_t kLine = 3 * kPixels;
  std::vector<std::uint8_t> rgb(panels.size() * kLine * kPixels);
  for (std::size_t i = 0; i < panels.size(); ++i) {
    const std::vector<std::uint8_t> panel = render(panels[i].voxels, panels[i].colors);
    for (std::size_t y = 0; y < kPixels; ++y) {
      std::copy_n(&panel[y * kLine], kLine, &rgb[(y * panels.size() + i) * kLine]);
    }
  }
  write_png(rgb, path);
}

}  // namespace demo

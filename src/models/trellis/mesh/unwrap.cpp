// A chart is a connected set of faces that look roughly one way. It is projected along that way.
#include <algorithm>
#include <numbers>

#include "models/trellis/mesh/finish.hpp"
#include "models/trellis/mesh/raster.hpp"

namespace espalier::models::trellis {
namespace {

/// The cosine of the largest angle between a face and its chart, so a texel stretches at most
/// twice.
constexpr float kLeastAlignment = 0.5f;

struct Chart {
  std::vector<int> faces;
  /// The texture's axes in space, and the chart's bounds along them.
  glm::vec3 u, v;
  glm::vec2 low{}, extent{};
  /// Where it lies in the texture, with its margin.
  glm::ivec2 place{};

  glm::vec2 project(glm::vec3 point) const { return {dot(u, point), dot(v, point)}; }
  glm::ivec2 texels(float scale) const {
    return glm::ivec2(ceil(extent * scale)) + 2 * kChartMargin;
  }
};

/// Records which chart last covered each point of a lattice in the plane of projection. A surface
/// can wind over itself while it keeps looking one way, as a ramp does, and a chart must not.
class Shadow {
 public:
  explicit Shadow(const Mesh& mesh) : mesh_(mesh) {
    float radius = 0;
    for (const glm::vec3 vertex : mesh.vertices) radius = std::max(radius, length(vertex));
    half_ = int(radius) + 3;
    points_.resize(4 * std::size_t(half_) * half_);
  }

  /// Covers the face's points, unless another sheet of the chart covers one or lies near one.
  bool claim(const Chart& chart, int face) {
    const auto [a, b, c] = mesh_.corners(face);
    const Flat flat{chart.project(a), chart.project(b), chart.project(c)};
    const int name = chart.faces.empty() ? face : chart.faces.front();
    const glm::vec3 normal = mesh_.normal(face);
    const float level = dot(normal, a), rise = dot(normal, cross(chart.u, chart.v));
    const auto height = [&](int x, int y) {
      return (level - dot(chart.project(normal), glm::vec2(x, y))) / rise;
    };

    bool is_free = true;
    for_each_inside(flat, [&](int x, int y, auto) { is_free &= at(x, y).inside != name; });
    for_each_near(flat, 1, [&](int x, int y) {
      is_free &= at(x, y).near != name || std::abs(at(x, y).height - height(x, y)) < kSameSheet;
    });
    if (!is_free) return false;
    for_each_inside(flat, [&](int x, int y, auto) { at(x, y).inside = name; });
    for_each_near(flat, 1,
                  [&](int x, int y) { at(x, y).near = name, at(x, y).height = height(x, y); });
    return true;
  }

 private:
  /// The most by which the planes of two faces that are near a point can differ there, if they are
  /// on one sheet of a chart.
  static constexpr float kSameSheet = 5;

  struct Point {
    int inside = -1, near = -1;
    float height = 0;
  };

  Point& at(int x, int y) { return points_[2 * std::size_t(half_) * (y + half_) + (x + half_)]; }

  const Mesh& mesh_;
  int half_;
  std::vector<Point> points_;
};

/// Turns the chart to where its bounds are smallest, and wider than they are high.
void fit_bounds(const Mesh& mesh, Chart& chart) {
  constexpr int kTurns = 16;
  const glm::vec3 u = chart.u, v = chart.v;
  float least = HUGE_VALF;
  for (int turn = 0; turn < kTurns; ++turn) {
    const float angle = std::numbers::pi_v<float> * float(turn) / kTurns;
    const float cosine = std::cos(angle), sine = std::sin(angle);
    const Chart turned{{}, cosine * u + sine * v, cosine * v - sine * u};
    glm::vec2 low(HUGE_VALF), high(-HUGE_VALF);
    for (const int face : chart.faces) {
      for (const glm::vec3 corner : mesh.corners(face))
        low = min(low, turned.project(corner)), high = max(high, turned.project(corner));
    }
    const glm::vec2 extent = high - low;
    const float cost = extent.x * extent.y * (extent.x < extent.y ? 2.f : 1.f);
    if (cost >= least) continue;
    least = cost;
    chart.u = turned.u, chart.v = turned.v, chart.low = low, chart.extent = extent;
  }
}

std::vector<Chart> grow_charts(const Mesh& mesh) {
  const std::vector<int> twins = twins_of(mesh);
  std::vector<bool> taken(mesh.faces.size());
  Shadow shadow(mesh);
  std::vector<Chart> charts;
  for (int seed = 0; seed < std::ssize(mesh.faces); ++seed) {
    if (taken[seed]) continue;
    const glm::vec3 way = unit(mesh.normal(seed));
    const glm::vec3 u = unit(cross(way, glm::mat3(1)[std::abs(way.x) < 0.5f ? 0 : 1]));
    Chart& chart = charts.emplace_back(Chart{{}, u, cross(way, u)});
    const auto offer = [&](int face) {
      const bool fits = face == seed || dot(way, unit(mesh.normal(face))) >= kLeastAlignment;
      if (taken[face] || !fits || !shadow.claim(chart, face)) return;
      taken[face] = true;
      chart.faces.push_back(face);
    };
    offer(seed);
    for (std::size_t next = 0; next < 3 * chart.faces.size(); ++next) {
      if (const int twin = twins[3 * std::size_t(chart.faces[next / 3]) + next % 3]; twin >= 0)
        offer(twin / 3);
    }
    fit_bounds(mesh, chart);
  }
  return charts;
}

/// Places the charts, which are sorted by height, in rows. Returns whether they fit.
bool pack(std::vector<Chart>& charts, float scale, int size) {
  glm::ivec2 at(0);
  int bottom = 0;
  for (Chart& chart : charts) {
    const glm::ivec2 texels = chart.texels(scale);
    if (at.x + texels.x > size) at = {0, bottom};
    bottom = std::max(bottom, at.y + texels.y);
    if (texels.x > size || bottom > size) return false;
    chart.place = at;
    at.x += texels.x;
  }
  return true;
}

}  // namespace

Atlas unwrap(const Mesh& mesh, int size) {
  if (mesh.faces.empty())
    throw Error("no face is left to texture: the surface is empty, or too few faces were allowed");
  std::vector<Chart> charts = grow_charts(mesh);
  std::ranges::stable_sort(charts, std::greater(), [](const Chart& c) { return c.extent.y; });

  float longest = 0;
  for (const Chart& chart : charts) longest = std::max({longest, chart.extent.x, chart.extent.y});
  float fitting = 1 / longest, too_large = float(size) / longest;
  if (!pack(charts, fitting, size)) {
    throw Error("the mesh's " + std::to_string(charts.size()) + " charts do not fit a texture of " +
                std::to_string(size) + " texels a side: use a larger texture or fewer faces");
  }
  while (too_large > 1.001f * fitting) {
    const float scale = std::sqrt(fitting * too_large);
    (pack(charts, scale, size) ? fitting : too_large) = scale;
  }
  pack(charts, fitting, size);

  Atlas atlas{size, std::vector<std::array<glm::vec2, 3>>(mesh.faces.size())};
  for (const Chart& chart : charts) {
    for (const int face : chart.faces) {
      std::ranges::transform(mesh.corners(face), atlas.corners[face].begin(), [&](glm::vec3 point) {
        return (chart.project(point) - chart.low) * fitting + glm::vec2(chart.place + kChartMargin);
      });
    }
  }
  return atlas;
}

}  // namespace espalier::models::trellis

#include "models/trellis/mesh/dual_grid.hpp"

#include <glm/gtc/type_ptr.hpp>
#include <unordered_map>

#include "models/trellis/mesh/raster.hpp"

namespace espalier::models::trellis {
namespace {

/// The weights of a vertex's squared distances, as in TRELLIS.2. A face's plane has the weight 1.
constexpr float kBorderWeight = 0.2f, kCrossingWeight = 0.01f;

/// A face may pass exactly through points of the grid. This shift, which is below a float's
/// precision, puts each such point on one side of it, whichever axis is being searched.
constexpr glm::dvec3 kNudge(1e-8, 1.41421356e-8, 3.14159265e-8);

std::int64_t key_of(glm::ivec3 cell) {
  constexpr std::int64_t kBase = 1 << 20;
  return (cell.x * kBase + cell.y) * kBase + cell.z;
}

/// The four voxels around the edge that `cell` records for this axis, in o-voxel's order.
std::array<glm::ivec3, 4> around(glm::ivec3 cell, int axis) {
  glm::ivec3 first(0), second(0);
  first[(axis + 2) % 3] = second[(axis + 1) % 3] = 1;
  return {cell, cell + first, cell + first + second, cell + second};
}

/// A sum of squared distances, as the function xᵀ a x - 2 bᵀ x of a point x in a voxel.
struct Quadric {
  glm::mat3 a{0};
  glm::vec3 b{0};

  /// Adds the squared distance from `point`, as `metric` measures it.
  void add(const glm::mat3& metric, glm::vec3 point) { a += metric, b += metric * point; }

  /// The least point within the voxel. Each coordinate is either free or held at 0 or 1.
  glm::vec3 minimum() const {
    glm::vec3 best(0.5f);
    double least = HUGE_VAL;
    for (int choice = 0; choice < 27; ++choice) {
      glm::dmat3 system(a);
      glm::dvec3 right(b);
      for (int axis = 0, rest = choice; axis < 3; ++axis, rest /= 3) {
        if (rest % 3 == 0) continue;
        for (int column = 0; column < 3; ++column) system[column][axis] = column == axis;
        right[axis] = rest % 3 - 1;
      }
      const glm::dvec3 solution = inverse(system) * right, x = clamp(solution, 0., 1.);
      if (choice == 0 && x == solution) return x;
      const double error = dot(x, glm::dmat3(a) * x - 2. * glm::dvec3(b));
      if (error < least) least = error, best = x;
    }
    return best;
  }
};

struct Voxel {
  glm::ivec3 cell;
  Quadric error{};
  std::array<bool, 3> crossed{};
  int crossings = 0;
  Material total{};
};

class Converter {
 public:
  Converter(const Mesh& mesh, int resolution) : mesh_(mesh), resolution_(resolution) {}

  /// Creates the voxels around each edge along `axis` that the face crosses.
  void add_crossings(std::size_t face, int axis, const Paint& paint) {
    const int u = (axis + 1) % 3, v = (axis + 2) % 3;
    std::array<glm::dvec3, 3> corners{};
    std::ranges::transform(mesh_.corners(face), corners.begin(),
                           [](glm::dvec3 corner) { return corner + kNudge; });
    const glm::mat3 metric = plane_of(face) + glm::mat3(kCrossingWeight);
    const float area = length(mesh_.normal(face)) / 2;
    for_each_inside(flattened(corners, u, v), [&](int x, int y, glm::dvec3 weights) {
      const glm::dvec3 point = blend(corners, weights);
      glm::ivec3 first;
      first[u] = x - 1, first[v] = y - 1, first[axis] = int(std::floor(point[axis]));
      if (std::min({x - 1, y - 1, first[axis]}) < 0 || std::max({x, y, first[axis]}) >= resolution_)
        return;
      const Material material = paint ? paint(face, weights, area) : Material{};
      for (const glm::ivec3 cell : around(first, axis)) {
        const auto [entry, is_new] = rows_.try_emplace(key_of(cell), voxels_.size());
        Voxel& voxel = is_new ? voxels_.emplace_back(Voxel{cell}) : voxels_[entry->second];
        voxel.error.add(metric, point - glm::dvec3(cell));
        voxel.crossed[axis] |= cell == first;
        ++voxel.crossings;
        std::ranges::transform(voxel.total, material, voxel.total.begin(), std::plus());
      }
    });
  }

  /// Draws the vertex of each voxel that the face touches towards its plane.
  void add_face(std::size_t face) {
    const std::array<glm::vec3, 3> corners = mesh_.corners(face);
    const glm::vec3 normal = mesh_.normal(face), size = abs(normal);
    const int axis = size.x > std::max(size.y, size.z) ? 0 : size.y > size.z ? 1 : 2;
    if (size[axis] == 0) return;
    const int u = (axis + 1) % 3, v = (axis + 2) % 3;
    const float low = std::min({corners[0][axis], corners[1][axis], corners[2][axis]}),
                high = std::max({corners[0][axis], corners[1][axis], corners[2][axis]});
    const glm::mat3 metric = plane_of(face);
    Flat centred = flattened(corners, u, v);
    for (glm::dvec2& corner : centred) corner -= 0.5;

    for_each_near(centred, 0.5, [&](int x, int y) {
      // Along its steepest axis, the plane is within one voxel of its depth at the column's centre.
      glm::ivec3 cell(0);
      cell[u] = x, cell[v] = y;
      const float depth = 0.5f + dot(normal, corners[0] - glm::vec3(cell) - 0.5f) / normal[axis];
      const int last = int(std::min(depth + 1, high));
      for (cell[axis] = int(std::max(depth - 1, low)); cell[axis] <= last; ++cell[axis]) {
        if (touches(corners, normal, cell)) pull(cell, metric, corners[0]);
      }
    });
  }

  /// Draws the vertex of each voxel along an open border towards that line.
  void add_border(glm::vec3 from, glm::vec3 to) {
    std::vector<float> cuts{0, 1};
    for (int axis = 0; axis < 3; ++axis) {
      const auto [low, high] = std::minmax(from[axis], to[axis]);
      for (int wall = int(low) + 1; float(wall) < high; ++wall)
        cuts.push_back((float(wall) - from[axis]) / (to[axis] - from[axis]));
    }
    std::ranges::sort(cuts);
    const glm::vec3 along = unit(to - from);
    const glm::mat3 metric = kBorderWeight * (glm::mat3(1) - outerProduct(along, along));
    for (std::size_t i = 1; i < cuts.size(); ++i) {
      if (cuts[i] > cuts[i - 1])
        pull(from + (to - from) * (cuts[i - 1] + cuts[i]) / 2.f, metric, from);
    }
  }

  Voxelized finish(bool painted) {
    std::vector<std::pair<std::int64_t, std::size_t>> order(rows_.begin(), rows_.end());
    std::ranges::sort(order);
    std::vector<int> coords;
    std::vector<float> vertices, materials;
    std::vector<bool> crossed;
    for (const auto& [key, row] : order) {
      const Voxel& voxel = voxels_[row];
      const glm::vec3 vertex = voxel.error.minimum();
      coords.insert(coords.end(), {0, voxel.cell.x, voxel.cell.y, voxel.cell.z});
      vertices.insert(vertices.end(), {vertex.x, vertex.y, vertex.z});
      crossed.insert(crossed.end(), voxel.crossed.begin(), voxel.crossed.end());
      for (const float total : voxel.total) materials.push_back(total / float(voxel.crossings));
    }
    const auto rows = std::ssize(order);
    const CoordinateSet set(Tensor(coords, {rows, 4}), {.grid = resolution_});
    return {{{Tensor(vertices, {rows, 3}), set}, {Tensor(crossed, {rows, 3}), set}},
            painted ? SparseTensor(Tensor(materials, {rows, 6}), set) : SparseTensor()};
  }

  bool empty() const { return voxels_.empty(); }

 private:
  template <class Point>
  static Flat flattened(const std::array<Point, 3>& corners, int u, int v) {
    const auto& [a, b, c] = corners;
    return {{{a[u], a[v]}, {b[u], b[v]}, {c[u], c[v]}}};
  }

  /// Whether no axis separates the triangle from the voxel. The grid's own axes are not tried.
  static bool touches(std::array<glm::vec3, 3> corners, glm::vec3 normal, glm::ivec3 cell) {
    for (glm::vec3& corner : corners) corner -= glm::vec3(cell) + 0.5f;
    const auto separates = [&](glm::vec3 axis) {
      const auto [low, high] =
          std::minmax({dot(axis, corners[0]), dot(axis, corners[1]), dot(axis, corners[2])});
      return std::max(low, -high) > dot(abs(axis), glm::vec3(0.5f));
    };
    for (int i = 0; i < 9; ++i) {
      if (separates(cross(glm::mat3(1)[i / 3], corners[(i + 1) % 3] - corners[i % 3])))
        return false;
    }
    return !separates(normal);
  }

  glm::mat3 plane_of(std::size_t face) const {
    const glm::vec3 normal = unit(mesh_.normal(face));
    return outerProduct(normal, normal);
  }

  void pull(glm::ivec3 cell, const glm::mat3& metric, glm::vec3 point) {
    const auto found = rows_.find(key_of(cell));
    if (found != rows_.end()) voxels_[found->second].error.add(metric, point - glm::vec3(cell));
  }

  const Mesh& mesh_;
  int resolution_;
  std::vector<Voxel> voxels_;
  std::unordered_map<std::int64_t, std::size_t> rows_;
};

/// The cosine of the angle by which a quad folds along its diagonal from `a` to `c`.
float flatness(glm::vec3 a, glm::vec3 b, glm::vec3 c, glm::vec3 d) {
  return dot(unit(cross(b - a, c - a)), unit(cross(c - a, d - a)));
}

}  // namespace

Voxelized to_dual_grid(const Mesh& mesh, int resolution, const Paint& paint) {
  for (const glm::vec3 vertex : mesh.vertices) {
    if (!all(equal(vertex, clamp(vertex, 0.f, float(resolution)))))
      throw Error("to_dual_grid: a vertex is outside the grid, or is not finite");
  }
  Converter converter(mesh, resolution);
  for (std::size_t face = 0; face < mesh.faces.size(); ++face) {
    for (int axis = 0; axis < 3; ++axis) converter.add_crossings(face, axis, paint);
  }
  if (converter.empty())
    throw Error("the mesh crosses no edge of the grid: it is too thin for this resolution");
  for (std::size_t face = 0; face < mesh.faces.size(); ++face) converter.add_face(face);
  const std::vector<int> twins = twins_of(mesh);
  for (int side = 0; side < std::ssize(twins); ++side) {
    if (twins[side] == kBorder)
      converter.add_border(mesh.vertices[mesh.tail(side)], mesh.vertices[mesh.head(side)]);
  }
  return converter.finish(bool(paint));
}

Mesh to_triangles(const DualGrid& grid) {
  const std::vector<int> coords = grid.vertices.coords().to_vector<int>();
  const std::vector<float> offsets = grid.vertices.feats().to_vector<float>();
  const std::vector<int> crossed = grid.intersected.feats().to_vector<int>();
  const std::vector<float> pull =
      grid.quad_lerp.defined() ? grid.quad_lerp.feats().to_vector<float>() : std::vector<float>();
  const auto rows = std::size_t(grid.vertices.items() > 0 ? grid.vertices.seqlen().front() : 0);
  const auto cell_of = [&](std::size_t row) { return glm::make_vec3(&coords[4 * row + 1]); };

  Mesh mesh;
  std::unordered_map<std::int64_t, unsigned> row_of(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    row_of.emplace(key_of(cell_of(row)), row);
    mesh.vertices.push_back(glm::vec3(cell_of(row)) + glm::make_vec3(&offsets[3 * row]));
  }
  for (std::size_t edge = 0; edge < 3 * rows; ++edge) {
    if (crossed[edge] == 0) continue;
    std::array<unsigned, 4> quad{};
    std::size_t present = 0;
    for (const glm::ivec3 cell : around(cell_of(edge / 3), int(edge % 3))) {
      if (const auto found = row_of.find(key_of(cell)); found != row_of.end())
        quad[present++] = found->second;
    }
    if (present < 4) continue;
    const auto [a, b, c, d] = quad;
    const std::vector<glm::vec3>& at = mesh.vertices;
    if (pull.empty() ? flatness(at[a], at[b], at[c], at[d]) >= flatness(at[b], at[c], at[d], at[a])
                     : pull[a] * pull[c] > pull[b] * pull[d]) {
      mesh.faces.insert(mesh.faces.end(), {{a, b, c}, {a, c, d}});
    } else {
      mesh.faces.insert(mesh.faces.end(), {{a, b, d}, {d, b, c}});
    }
  }
  return mesh;
}

}  // namespace espalier::models::trellis

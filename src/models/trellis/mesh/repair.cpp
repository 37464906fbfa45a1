// Mending and simplifying a mesh.
#include <meshoptimizer.h>

#include <algorithm>
#include <unordered_map>

#include "models/trellis/mesh/finish.hpp"

namespace espalier::models::trellis {
namespace {

/// TRELLIS.2's limits, for a grid whose side is 1.
constexpr double kSpeckArea = 1e-5, kPinholePerimeter = 3e-2;

/// Lists the faces that are joined to `seed` through twins, and marks those that disagree with it.
std::vector<int> flood(const Mesh& mesh, const std::vector<int>& twins, int seed,
                       std::vector<bool>& seen, std::vector<bool>& reversed) {
  std::vector<int> part{seed};
  seen[seed] = true;
  for (std::size_t next = 0; next < part.size(); ++next) {
    for (int side = 3 * part[next]; side < 3 * part[next] + 3; ++side) {
      const int twin = twins[side];
      if (twin < 0 || seen[twin / 3]) continue;
      seen[twin / 3] = true;
      reversed[twin / 3] = reversed[side / 3] != (mesh.tail(side) == mesh.tail(twin));
      part.push_back(twin / 3);
    }
  }
  return part;
}

std::vector<Face> oriented_faces(const Mesh& mesh, double least_area) {
  const std::vector<int> twins = twins_of(mesh);
  std::vector<bool> seen(mesh.faces.size()), reversed(mesh.faces.size());
  std::vector<Face> faces;
  for (int seed = 0; seed < std::ssize(mesh.faces); ++seed) {
    if (seen[seed]) continue;
    const std::vector<int> part = flood(mesh, twins, seed, seen, reversed);
    glm::dvec3 centre(0);
    for (const int face : part) centre += glm::dvec3(mesh.corners(face)[0]) / double(part.size());
    double area = 0, volume = 0;
    bool is_attached = false;
    for (const int face : part) {
      const glm::dvec3 normal = reversed[face] ? -mesh.normal(face) : mesh.normal(face);
      area += length(normal) / 2;
      volume += dot(normal, glm::dvec3(mesh.corners(face)[0]) - centre);
      for (int i = 0; i < 3; ++i) is_attached |= twins[3 * face + i] == kJunction;
    }
    if (area < least_area && !is_attached) continue;
    for (const int face : part) {
      Face& kept = faces.emplace_back(mesh.faces[face]);
      if (reversed[face] != (volume < 0)) std::swap(kept[1], kept[2]);
    }
  }
  return faces;
}

/// Closes each short loop of border edges with a fan around its centre.
void fill_holes(Mesh& mesh, double longest) {
  const std::vector<int> twins = twins_of(mesh);
  std::unordered_map<unsigned, unsigned> next;
  for (int side = 0; side < std::ssize(twins); ++side) {
    if (twins[side] == kBorder) next[mesh.tail(side)] = mesh.head(side);
  }
  for (int side = 0; side < std::ssize(twins); ++side) {
    if (twins[side] != kBorder) continue;
    std::vector<unsigned> loop{mesh.tail(side)};
    double perimeter = 0;
    glm::vec3 sum(0);
    while (const auto step = next.extract(loop.back())) {
      perimeter += distance(mesh.vertices[step.key()], mesh.vertices[step.mapped()]);
      sum += mesh.vertices[step.key()];
      loop.push_back(step.mapped());
    }
    if (loop.size() < 4 || loop.back() != loop.front() || perimeter > longest) continue;
    for (std::size_t i = 1; i < loop.size(); ++i)
      mesh.faces.push_back({loop[i], loop[i - 1], unsigned(mesh.vertices.size())});
    mesh.vertices.push_back(sum / float(loop.size() - 1));
  }
}

}  // namespace

Mesh repaired(Mesh mesh, int resolution) {
  mesh.faces = oriented_faces(mesh, kSpeckArea * resolution * resolution);
  fill_holes(mesh, kPinholePerimeter * resolution);
  return mesh;
}

Mesh simplified(Mesh mesh, std::size_t faces) {
  const auto reduce = [&](const auto& simplify) {
    if (mesh.faces.size() <= faces) return;
    std::vector<Face> fewer(mesh.faces.size());
    fewer.resize(simplify(fewer.front().data(), mesh.faces.front().data(), 3 * mesh.faces.size(),
                          &mesh.vertices.front().x, mesh.vertices.size(), sizeof(glm::vec3),
                          3 * faces, /*target_error=*/1.f) /
                 3);
    mesh.faces = std::move(fewer);
  };
  reduce([](auto... arguments) { return meshopt_simplify(arguments..., 0u, nullptr); });
  // That keeps the topology, so it may stop early where many sheets meet.
  reduce([](auto... arguments) { return meshopt_simplifySloppy(arguments..., nullptr); });

  Mesh result{std::move(mesh.vertices), {}};
  for (const Face& face : mesh.faces) {
    result.faces.push_back(face);
    if (unit(result.normal(result.faces.size() - 1)) == glm::vec3(0)) result.faces.pop_back();
  }
  return result;
}

}  // namespace espalier::models::trellis

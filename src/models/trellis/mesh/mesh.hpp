// A triangle mesh, and which of its faces meet. Lengths are in voxels.
#pragma once

#include <array>
#include <cmath>
#include <glm/glm.hpp>
#include <vector>

namespace espalier::models::trellis {

using Face = std::array<unsigned, 3>;

struct Mesh {
  std::vector<glm::vec3> vertices;
  std::vector<Face> faces;

  std::array<glm::vec3, 3> corners(std::size_t face) const {
    return {vertices[faces[face][0]], vertices[faces[face][1]], vertices[faces[face][2]]};
  }
  /// The face's normal, whose length is twice its area.
  glm::vec3 normal(std::size_t face) const {
    const auto [a, b, c] = corners(face);
    return cross(b - a, c - a);
  }

  /// Side `3 * f + i` runs from corner i of face f to the next corner.
  unsigned tail(int side) const { return faces[side / 3][side % 3]; }
  unsigned head(int side) const { return faces[side / 3][(side + 1) % 3]; }
};

/// A side's twin is the side of another face along the same edge. An edge that has one face, or
/// more than two, gives these instead.
inline constexpr int kBorder = -1, kJunction = -2;
std::vector<int> twins_of(const Mesh& mesh);

struct Bounds {
  glm::dvec3 low{HUGE_VAL}, high{-HUGE_VAL};
};
Bounds bounds_of(const std::vector<glm::vec3>& points);

/// Zero stays zero.
inline glm::vec3 unit(glm::vec3 v) { return dot(v, v) > 0 ? normalize(v) : v; }

/// Base colour in sRGB [3], metallic, roughness and alpha, each from 0 to 1.
using Material = std::array<float, 6>;

}  // namespace espalier::models::trellis

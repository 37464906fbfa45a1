#include "models/trellis/files/octree.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <glm/gtc/bitfield.hpp>

namespace espalier::models::trellis {
namespace {

void add_row(char* to, const char* row, std::size_t width) {
  for (std::size_t i = 0; i < width; ++i) to[i] = char(to[i] + row[i]);
}

/// Consumes one node and its descendants from the front of `tree`.
bool collect_leaves(std::string_view& tree, int depth, glm::ivec3 cell, std::size_t most,
                    std::vector<glm::ivec3>& leaves) {
  if (depth == 0) {
    leaves.push_back(cell);
    return leaves.size() <= most;
  }
  if (tree.empty() || tree.front() == 0) return false;
  const auto children = std::uint8_t(tree.front());
  tree.remove_prefix(1);
  for (int child = 0; child < 8; ++child) {
    const glm::ivec3 inner = 2 * cell + glm::ivec3(child / 4, child / 2 % 2, child % 2);
    if ((children >> child & 1) != 0 && !collect_leaves(tree, depth - 1, inner, most, leaves))
      return false;
  }
  return true;
}

/// Consumes one node from the front of `tree`, and its differences from the front of `rows`.
void spread(std::string_view& tree, int depth, std::string value, std::string_view& rows,
            std::string& leaves) {
  if (depth == 0) {
    leaves += value;
    return;
  }
  const int children = std::popcount(std::uint8_t(tree.front()));
  const char* const own = rows.data();
  tree.remove_prefix(1);
  rows.remove_prefix((children - 1) * value.size());
  for (int child = 0; child < children; ++child) {
    if (child > 0) add_row(value.data(), own + (child - 1) * value.size(), value.size());
    spread(tree, depth - 1, value, rows, leaves);
  }
}

}  // namespace

std::uint64_t morton_code(glm::ivec3 cell) {
  const glm::u16vec3 narrow(cell);
  return glm::bitfieldInterleave(narrow.z, narrow.y, narrow.x);
}

std::string encode_octree(std::span<const std::uint64_t> codes, int depth) {
  std::string tree(1, '\0');
  // Where the latest node of each level is.
  std::vector<std::size_t> path(depth, 0);
  for (const std::uint64_t code : codes) {
    for (int level = 0; level < depth; ++level) {
      const auto bit = char(1 << (code >> 3 * (depth - 1 - level) & 7));
      if ((tree[path[level]] & bit) != 0) continue;
      tree[path[level]] = char(tree[path[level]] | bit);
      if (level + 1 < depth) path[level + 1] = tree.size(), tree += '\0';
    }
  }
  return tree;
}

std::optional<std::vector<glm::ivec3>> decode_octree(std::string_view tree, int depth,
                                                     std::size_t most) {
  std::vector<glm::ivec3> leaves;
  if (!collect_leaves(tree, depth, glm::ivec3(0), most, leaves) || !tree.empty()) return {};
  return leaves;
}

std::string undo_parent_filter(std::string_view tree, int depth, const std::string& rows,
                               std::size_t width) {
  std::string leaves;
  std::string_view rest = std::string_view(rows).substr(width);
  spread(tree, depth, rows.substr(0, width), rest, leaves);
  return leaves;
}

std::string undo_neighbor_filter(const std::vector<glm::ivec3>& leaves, std::string rows,
                                 std::size_t width) {
  // The first of these that is present is the prediction. Each comes earlier in Morton order.
  constexpr std::array<glm::ivec3, 7> kSteps{
      {{1, 1, 1}, {0, 1, 1}, {1, 0, 1}, {1, 1, 0}, {0, 0, 1}, {0, 1, 0}, {1, 0, 0}}};
  std::vector<std::uint64_t> codes(leaves.size());
  std::ranges::transform(leaves, codes.begin(), morton_code);
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    for (const glm::ivec3 step : kSteps) {
      if (glm::any(lessThan(leaves[leaf], step))) continue;
      const std::uint64_t code = morton_code(leaves[leaf] - step);
      const auto found = std::ranges::lower_bound(codes, code);
      if (found == codes.end() || *found != code) continue;
      add_row(&rows[leaf * width], &rows[(found - codes.begin()) * width], width);
      break;
    }
  }
  return rows;
}

}  // namespace espalier::models::trellis

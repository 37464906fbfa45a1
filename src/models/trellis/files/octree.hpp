// The octree of a .vxz chunk, and the filters that predict its attributes.
//
// The tree is stored depth first, with a byte for each inner node. Bit 4x + 2y + z is set if the
// node has that child, so the leaves come in Morton order.
#pragma once

#include <cstdint>
#include <glm/glm.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace espalier::models::trellis {

std::uint64_t morton_code(glm::ivec3 cell);

/// `codes` are sorted and distinct, and have `depth` digits of three bits.
std::string encode_octree(std::span<const std::uint64_t> codes, int depth);
/// Returns the leaves, or nothing if the bytes are not exactly one tree of at most `most` leaves.
std::optional<std::vector<glm::ivec3>> decode_octree(std::string_view tree, int depth,
                                                     std::size_t most);

// These turn rows of `width` differences, one row for each leaf, into the attributes.

/// The root has the first row. Each node's first child has the node's value, and its other children
/// each differ from the one before, by the next rows.
std::string undo_parent_filter(std::string_view tree, int depth, const std::string& rows,
                               std::size_t width);
/// A leaf differs from one of its seven neighbours at lower coordinates, if it has any.
std::string undo_neighbor_filter(const std::vector<glm::ivec3>& leaves, std::string rows,
                                 std::size_t width);

}  // namespace espalier::models::trellis

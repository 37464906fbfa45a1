// Rows that are picked from one space, or strung together from several.
#pragma once

#include <span>

#include "space/space.hpp"

namespace espalier::detail {

struct Selection {
  SpacePtr space;
  /// From each new row to the one that it copies.
  RelationPtr sources;
  /// Of a subdivision: to its slot among all possible children.
  RelationPtr slots;
};

/// `items` are within range.
Selection select_items(const Space& space, const std::vector<i64>& items);

/// It has voxels if the first part has; then all must.
SpacePtr concatenate(std::span<const SpacePtr> parts);

/// `mask` has a boolean for each row.
Selection prune(const Space& space, const BufferPtr& mask);

/// `mask` has a boolean for each child of each row.
Selection subdivide(std::string_view op, const Space& space, Int3 factor, const BufferPtr& mask);

Selection morton_order(const Space& space);

struct Kept {
  std::vector<i64> offsets;
  /// int32: the places of the flags that are set.
  BufferPtr places;
};

/// What a mask with `per_row` booleans for each row keeps. The host waits once.
Kept kept_by(const Layout& layout, const Buffer& mask, i64 per_row = 1);

/// What is known of a set that has voxels of both.
Voxels::Facts merged(const Voxels::Facts& a, const Voxels::Facts& b);

}  // namespace espalier::detail

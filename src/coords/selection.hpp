// Rows that are picked from one space, or strung together from several.
#pragma once

#include <span>

#include "coords/coord_set.hpp"

namespace espalier::detail {

struct Selection {
  CoordSetPtr coord_set;
  /// From each new row to the one that it copies.
  ir::RelationPtr sources;
  /// Of a subdivision: to its slot among all possible children.
  ir::RelationPtr slots;
};

/// `items` are within range.
Selection select_items(const CoordSet& coord_set, const std::vector<i64>& items);

/// It has voxels if the first part has; then all must.
CoordSetPtr concatenate(std::span<const CoordSetPtr> parts);

/// `mask` has a boolean for each row.
Selection prune(const CoordSet& coord_set, const BufferPtr& mask);

/// `mask` has a boolean for each child of each row.
Selection subdivide(std::string_view op, const CoordSet& coord_set, Int3 factor,
                    const BufferPtr& mask);

Selection morton_order(const CoordSet& coord_set);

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

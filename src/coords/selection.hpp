// Coordinate sets that are selected from another set, or concatenated from several.
#pragma once

#include <span>

#include "coords/coord_set.hpp"

namespace espalier::detail {

struct Selection {
  CoordSetPtr coord_set;
  /// From each new row to the one that it copies.
  ir::RelationPtr sources;
  /// Only for a subdivision: from each new row to its slot among all possible children.
  ir::RelationPtr slots;
};

/// `items` must be within range.
Selection select_items(const CoordSet& coord_set, const std::vector<i64>& items);

/// Concatenates the parts' items. If the first part has voxels, all must, and so does the result.
CoordSetPtr concatenate(std::span<const CoordSetPtr> parts);

/// `mask` has a boolean for each row.
Selection prune(const CoordSet& coord_set, const BufferPtr& mask);

/// `mask` has a boolean for each child of each row.
Selection subdivide(std::string_view op, const CoordSet& coord_set, Int3 factor,
                    const BufferPtr& mask);

Selection morton_order(const CoordSet& coord_set);

struct Kept {
  std::vector<i64> offsets;
  /// The int32 indices of the flags that are set.
  BufferPtr places;
};

/// The rows that a mask keeps, where it has `per_row` booleans for each row. This synchronises with
/// the device once.
Kept kept_by(const Layout& layout, const Buffer& mask, i64 per_row = 1);

/// The facts that hold for a set that has voxels from both `a` and `b`.
Voxels::Facts merged(const Voxels::Facts& a, const Voxels::Facts& b);

}  // namespace espalier::detail

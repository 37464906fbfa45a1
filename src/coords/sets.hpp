// Coalescing, union and intersection of coordinate sets, and lookup of one set's voxels in another.
#pragma once

#include "coords/coord_set.hpp"

namespace espalier::detail {

struct Coalesced {
  VoxelsPtr voxels;
  /// The input rows that fall in each voxel.
  Groups groups;
  /// The voxel of each input row.
  BufferPtr voxel_of;
};

/// Builds a set from int32 [rows, 4] coordinates, which may be in any order and have duplicates.
Coalesced coalesce(std::string_view op, const Buffer& coords, i64 rows, const Declared& declared);

/// The union of two sets, or their intersection if `both` is true.
CoordSetPtr combine(const CoordSet& a, const CoordSet& b, bool both);

/// The row of `source` at each voxel of `target`, or -1.
BufferPtr lookup(const Voxels& target, const Voxels& source);

}  // namespace espalier::detail

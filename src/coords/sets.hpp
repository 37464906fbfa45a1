// Making sets from loose voxels and from each other, and finding one's voxels in another.
#pragma once

#include "coords/coord_set.hpp"

namespace espalier::detail {

struct Coalesced {
  VoxelsPtr voxels;
  /// The given rows of each voxel.
  Groups groups;
};

/// From int32 [rows, 4] in any order, with repeats.
Coalesced coalesce(std::string_view op, const Buffer& coords, i64 rows, const Declared& declared);

/// The voxels of either set, or only those of `both`.
CoordSetPtr combine(const CoordSet& a, const CoordSet& b, bool both);

/// The row of `source` at each voxel of `target`, or -1.
BufferPtr lookup(const Voxels& target, const Voxels& source);

}  // namespace espalier::detail

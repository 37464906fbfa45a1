// Reading new coordinates: what they hold, and whether they make a set.
#pragma once

#include <string_view>
#include <vector>

#include "core/buffer.hpp"
#include "espalier/core/shape.hpp"

namespace espalier::detail {

struct Bounds {
  /// Both inclusive. With no voxels they are 0 and -1.
  Int3 lowest = 0, highest = -1;

  Int3 size() const {
    return {highest.x - lowest.x + 1, highest.y - lowest.y + 1, highest.z - lowest.z + 1};
  }
  bool empty() const {
    return highest.x < lowest.x || highest.y < lowest.y || highest.z < lowest.z;
  }
};

struct Measured {
  Bounds bounds;
  /// Up to the last item that has a row.
  i64 items = 0;
};

struct Surveyed {
  Bounds bounds;
  /// Likewise.
  std::vector<i64> offsets;
};

/// Each row's `kernels::Entry`, in the rows' order.
BufferPtr entries_of(const Buffer& coords, i64 rows);

/// Refuses negative items and coordinates beyond the limit. The host waits once.
Measured measure(std::string_view op, const Buffer& coords, i64 rows);

/// Likewise, and refuses interleaved items and duplicates too.
Surveyed survey(std::string_view op, const Buffer& coords, i64 rows, const Buffer& sorted);

}  // namespace espalier::detail

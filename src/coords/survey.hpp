// Validates new coordinates, and finds their bounds and item offsets.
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
  /// The number of items, up to the last one that has a row.
  i64 items = 0;
};

struct Surveyed {
  Bounds bounds;
  /// The item offsets, up to the last item that has a row.
  std::vector<i64> offsets;
  /// What found the duplicates: the hash table on a GPU, and the sorted entries on the CPU.
  BufferPtr index = nullptr;
};

/// Each row's `kernels::Entry`, in the rows' order.
BufferPtr entries_of(const Buffer& coords, i64 rows);

/// A GPU's hash table of the voxels, with `hash_slots(rows)` slots. See kernels/coords/hash.hpp.
BufferPtr hash_table_of(const Buffer& coords, i64 rows, int* duplicate = nullptr);
i64 hash_slots(i64 rows);

/// Throws for a negative item or a coordinate beyond the limit. It synchronises with the device
/// once.
Measured measure(std::string_view op, const Buffer& coords, i64 rows);

/// Like `measure`, but also throws for interleaved items and duplicates.
Surveyed survey(std::string_view op, const Buffer& coords, i64 rows);

}  // namespace espalier::detail

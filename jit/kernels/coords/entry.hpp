// Voxels, and the records by which they are sorted.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

struct alignas(16) Voxel {
  int item, x, y, z;
};

constexpr int kCoordinateLimit = 1 << 19;

/// A key packs x, y and z into three bit fields. Each has room for a coordinate plus a
/// convolution's offset, so adding an offset to a key never carries into another field.
constexpr int kFieldBits = 21;
constexpr int kFieldBias = 1 << (kFieldBits - 1);

/// What moving by (x, y, z) adds to a key.
ES_FN u64 key_step(i64 x, i64 y, i64 z) {
  return (u64(x) << 2 * kFieldBits) + (u64(y) << kFieldBits) + u64(z);
}

ES_FN u64 key_of(Voxel v) {
  return key_step(i64(v.x) + kFieldBias, i64(v.y) + kFieldBias, i64(v.z) + kFieldBias);
}

/// The Morton code of three numbers of up to 21 bits, on which `z` turns fastest.
ES_FN u64 interleave_bits(u32 x, u32 y, u32 z) {
  const auto spread = [](u64 bits) {
    bits = (bits | bits << 32) & 0x001f00000000ffff;
    bits = (bits | bits << 16) & 0x001f0000ff0000ff;
    bits = (bits | bits << 8) & 0x100f00f00f00f00f;
    bits = (bits | bits << 4) & 0x10c30c30c30c30c3;
    return (bits | bits << 2) & 0x1249249249249249;
  };
  return spread(x) << 2 | spread(y) << 1 | spread(z);
}

/// A sort record, ordered by batch item, key and row. Its "place" is the item and the key. No two
/// entries of a list have the same row, so every sorting algorithm gives the same order.
struct alignas(16) Entry {
  u64 key;
  int item, row;

  ES_FN bool same_place(const Entry& other) const { return item == other.item && key == other.key; }
  ES_FN bool before_place(const Entry& other) const {
    return item != other.item ? item < other.item : key < other.key;
  }
  ES_FN bool operator<(const Entry& other) const {
    return same_place(other) ? row < other.row : before_place(other);
  }
};

ES_FN Voxel voxel_of(const Entry& entry) {
  const auto field = [&](int index) {
    return int(entry.key >> index * kFieldBits & ((1 << kFieldBits) - 1)) - kFieldBias;
  };
  return {entry.item, field(2), field(1), field(0)};
}

/// The first of the sorted entries in [first, last) that is not before the place of `wanted`.
ES_FN i64 first_from(const Entry* sorted, i64 first, i64 last, const Entry& wanted) {
  return partition_point(first, last, [&](i64 i) { return sorted[i].before_place(wanted); });
}

/// A coordinate set's sorted entries, in which a binary search finds a voxel's row.
struct Directory {
  const Entry* sorted;
  i64 count;

  /// Where the voxel's entry is, or would be.
  ES_FN i64 place_of(Voxel voxel) const {
    return first_from(sorted, 0, count, {key_of(voxel), voxel.item, 0});
  }

  /// The voxel's row if its entry is at `place`, and else -1.
  ES_FN int row_at(i64 place, Voxel voxel) const {
    return place < count && sorted[place].same_place({key_of(voxel), voxel.item, 0})
               ? sorted[place].row
               : -1;
  }

  ES_FN int row_of(Voxel voxel) const { return row_at(place_of(voxel), voxel); }
};

struct MakeEntries {
  ES_TASK(MakeEntries, "coords/entry.hpp");
  const Voxel* voxels;
  Entry* entries;

  ES_FN void operator()(i64 row) const {
    const Voxel voxel = voxels[row];
    entries[row] = {key_of(voxel), voxel.item, int(row)};
  }
};

struct ListRows {
  ES_TASK(ListRows, "coords/entry.hpp");
  const Entry* entries;
  int* rows;

  ES_FN void operator()(i64 at) const { rows[at] = entries[at].row; }
};

}  // namespace espalier::kernels

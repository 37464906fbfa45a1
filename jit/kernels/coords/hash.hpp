// A GPU's hash table from voxels to rows, and the submanifold index map that is read from it.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// Open addressing, at most a quarter full. A slot holds a row, whose voxel is in the coordinates
/// themselves, or `kNoFault` if it is empty. Which slot a row gets depends on the order of the
/// threads, but the answer to a lookup does not.
struct ProbeSequence {
  u64 slot, step, mask;

  /// Voxels that are adjacent along z have adjacent slots, so a warp's lookups share sectors. A
  /// long step then leaves such a run after one collision.
  ES_FN ProbeSequence(Voxel voxel, i64 slots) : mask(slots - 1) {
    u64 hash = (u64(u32(voxel.x)) << 32 | u32(voxel.y)) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32 ^ u32(voxel.item)) * 0xd6e8feb86659fd93;
    hash ^= hash >> 32;
    slot = (hash + u32(voxel.z)) & mask;
    step = hash >> 32 | 1;
  }

  ES_FN void advance() { slot = (slot + step) & mask; }
};

#ifdef __CUDACC__
/// It reads the voxel in one load.
ES_FN bool is_at(const Voxel* voxels, int row, Voxel wanted) {
  const int4 found = __ldg(reinterpret_cast<const int4*>(voxels + row));
  return (found.x == wanted.item) & (found.y == wanted.x) & (found.z == wanted.y) &
         (found.w == wanted.z);
}
#endif

/// If `duplicate` is not null, it gets the first row whose voxel an earlier row has too.
struct InsertVoxels {
  ES_TASK(InsertVoxels, "coords/hash.hpp");
  const Voxel* voxels;
  int* table;
  i64 slots;
  int* duplicate;

#ifdef __CUDACC__
  ES_FN void operator()(i64 row) const {
    const Voxel voxel = voxels[row];
    for (ProbeSequence at(voxel, slots);; at.advance()) {
      const int found = atomicCAS(table + at.slot, kNoFault, int(row));
      if (found == kNoFault) return;
      if (!is_at(voxels, found, voxel)) continue;
      // The slot keeps the voxel's first row, so its second row always meets that one.
      const int other = atomicMin(table + at.slot, int(row));
      if (duplicate != nullptr) lower_to(duplicate, other > row ? other : int(row));
      return;
    }
  }
#endif
};

/// Fills `sources`, [taps, rows]. Each index handles one plane of the kernel, across x, for one
/// row.
struct LookUpNeighbors {
  ES_TASK(LookUpNeighbors, "coords/hash.hpp");
  const Voxel* voxels;
  const int* table;
  i64 rows, slots;
  int kernel[3], dilation[3];
  int* sources;

#ifdef __CUDACC__
  ES_FN int reach(int axis, int tap) const { return (tap - kernel[axis] / 2) * dilation[axis]; }

  ES_FN int row_of(Voxel wanted) const {
    for (ProbeSequence at(wanted, slots);; at.advance()) {
      const int found = __ldg(table + at.slot);
      if (found == kNoFault) return -1;
      if (is_at(voxels, found, wanted)) return found;
    }
  }

  ES_FN void operator()(i64 index) const {
    const int plane = int(index / rows), row = int(index - plane * rows), x = reach(0, plane);
    const Voxel own = voxels[row];
    int* out = sources + i64(plane) * kernel[1] * kernel[2] * rows + row;
#pragma unroll 1
    for (int line = 0; line < kernel[1]; ++line) {
#pragma unroll 1
      for (int tap = 0; tap < kernel[2]; ++tap, out += rows) {
        const int y = reach(1, line), z = reach(2, tap);
        *out = (x | y | z) == 0 ? row : row_of({own.item, own.x + x, own.y + y, own.z + z});
      }
    }
  }
#endif
};

}  // namespace espalier::kernels

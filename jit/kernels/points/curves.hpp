// Space-filling curves.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// The place of a cell on the Hilbert curve through a cube of side 2^`depth`, by Skilling's method
/// ("Programming the Hilbert curve", 2004).
ES_FN u64 hilbert_index(u32 (&cell)[3], int depth) {
  // Going from the coarsest bit down, undo each level's reflection or exchange in the lower bits.
  for (int bit = depth - 1; bit > 0; --bit) {
    const u32 lower = (1u << bit) - 1;
    ES_UNROLL
    for (u32& along : cell) {
      const u32 reflects = 0 - (along >> bit & 1),
                exchanged = (cell[0] ^ along) & lower & ~reflects;
      cell[0] ^= (lower & reflects) | exchanged;
      along ^= exchanged;
    }
  }
  // What is left is the Gray code of the index.
  u64 index = interleave_bits(cell[0], cell[1], cell[2]);
  ES_UNROLL
  for (int shift = 32; shift > 0; shift /= 2) index ^= index >> shift;
  return index;
}

/// A row that lies outside the cube is recorded in `fault`.
struct EncodeCurve {
  ES_TASK(EncodeCurve, "points/curves.hpp");
  const int* cells;
  int axes[3], depth;
  bool hilbert;
  i64* codes;
  int* fault;

  ES_FN void operator()(i64 row) const {
    u32 cell[3] = {u32(cells[3 * row + axes[0]]), u32(cells[3 * row + axes[1]]),
                   u32(cells[3 * row + axes[2]])};
    if ((cell[0] | cell[1] | cell[2]) >> depth != 0) lower_to(fault, int(row));
    codes[row] =
        i64(hilbert ? hilbert_index(cell, depth) : interleave_bits(cell[0], cell[1], cell[2]));
  }
};

}  // namespace espalier::kernels

// Builds a submanifold convolution's index map (rulebook) from sorted voxels, on the CPU.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// Fills `sources`, [taps, rows], for positions in sorted order. Each index handles one (x, y)
/// column of the kernel for `run` positions. The neighbours' keys ascend as the positions do, so
/// after one binary search a cursor only moves forward. A column's taps are also adjacent in the
/// sorted list.
struct FindNeighbors {
  ES_TASK(FindNeighbors, "coords/neighbors.hpp");
  const Entry* sorted;
  i64 rows, run;
  int kernel[3], dilation[3];
  int* sources;

  ES_FN i64 reach(int axis, i64 tap) const { return (tap - kernel[axis] / 2) * dilation[axis]; }

  ES_FN void operator()(i64 index) const {
    const i64 runs = (rows + run - 1) / run, column = index / runs;
    const i64 last = smaller(index % runs * run + run, rows);
    const u64 step =
        key_step(reach(0, column / kernel[1]), reach(1, column % kernel[1]), reach(2, 0));
    int* out = sources + column * kernel[2] * rows;
    for (i64 at = index % runs * run; at < last; ++at) {
      i64 cursor = first_from(sorted, 0, rows, {sorted[at].key + step, sorted[at].item, 0});
      if (dilation[2] == 1) at = sweep(at, last - 1, cursor, step, out);
      fill_taps(at, cursor, step, out);
    }
  }

  /// Fills one position's taps. None of them lies before `cursor`.
  ES_FN void fill_taps(i64 at, i64 cursor, u64 step, int* out) const {
    Entry wanted{sorted[at].key + step, sorted[at].item, 0};
    for (int tap = 0; tap < kernel[2]; ++tap, wanted.key += dilation[2]) {
      while (cursor < rows && sorted[cursor].before_place(wanted)) ++cursor;
      out[tap * rows + at] =
          cursor < rows && sorted[cursor].same_place(wanted) ? sorted[cursor].row : -1;
    }
  }

  /// The fast path. While the cursor is far from the end of its batch item, it is enough to compare
  /// keys, which needs no unpredictable branch. Fills positions from `at` for as long as that
  /// holds, and returns the first position that it did not fill.
  ES_FN i64 sweep(i64 at, i64 last, i64& cursor, u64 step, int* out) const {
    const int item = sorted[at].item, taps = kernel[2];
    const i64 end = partition_point(at, rows, [&](i64 i) { return sorted[i].item == item; });
    const Entry *next = sorted + cursor, *safe = sorted + (end < taps + 4 ? 0 : end - taps - 4);
    for (last = smaller(last, end - 1); at < last && next < safe;) {
      u64 wanted = sorted[at].key + step;
      const int passed = int(next[0].key < wanted) + int(next[1].key < wanted) +
                         int(next[2].key < wanted) + int(next[3].key < wanted);
      next += passed;
      if (passed == 4) continue;
      const Entry* probe = next;
      int* to = out + at++;
      for (int tap = 0; tap < taps; ++tap, ++wanted, to += rows) {
        const int hit = probe->key == wanted;
        *to = probe->row | (hit - 1);
        probe += hit;
      }
    }
    cursor = next - sorted;
    return at;
  }
};

}  // namespace espalier::kernels

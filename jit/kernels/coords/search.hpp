// Builds a submanifold convolution's index map (rulebook) on a GPU. A thread handles one position,
// so it cannot sweep a cursor over many positions as neighbors.hpp does.
#pragma once

#include "kernels/coords/probe.hpp"

namespace espalier::kernels {

/// Fills `sources`, [taps, rows], for positions in sorted order. Each index handles one x plane of
/// the kernel at one position. That plane's neighbours ascend and lie close together in the sorted
/// list, so only the first needs a binary search of the whole list.
struct SearchNeighbors {
  ES_TASK(SearchNeighbors, "coords/search.hpp");
  const Entry* sorted;
  i64 rows;
  int kernel[3], dilation[3];
  int* sources;

#ifdef __CUDACC__
  ES_FN i64 reach(int axis, int tap) const { return (tap - kernel[axis] / 2) * dilation[axis]; }

  /// Exponential search for where `wanted` is or would be, which is after `passed` and usually
  /// near.
  ES_FN u32 gallop(u32 passed, const Entry& wanted) const {
    u32 stride = 2;
    for (; precedes(fetch(sorted, passed + stride, rows), wanted); stride *= 2) passed += stride;
    return bisect(sorted, passed + 1, smaller<u32>(passed + stride, rows), wanted);
  }

  ES_FN void operator()(i64 index) const {
    const int x = int(index / rows);
    const i64 at = index - x * rows;
    const Entry own = fetch(sorted + at);
    const auto column = [&](int y) {
      return Entry{own.key + key_step(reach(0, x), reach(1, y), reach(2, 0)), own.item, 0};
    };
    int* out = sources + x * kernel[1] * kernel[2] * rows + at;
    u32 cursor = bisect(sorted, 0, rows, column(0));
    Entry next = fetch(sorted, cursor, rows);
#pragma unroll 1
    for (int y = 0; y < kernel[1]; ++y) {
      Entry wanted = column(y);
      if (precedes(next, wanted)) next = fetch(sorted, cursor = gallop(cursor, wanted), rows);
#pragma unroll 1
      for (int z = 0; z < kernel[2]; ++z, wanted.key += dilation[2], out += rows) {
        while (precedes(next, wanted)) next = fetch(sorted, ++cursor, rows);
        *out = next.same_place(wanted) ? next.row : -1;
      }
    }
  }
#endif
};

}  // namespace espalier::kernels

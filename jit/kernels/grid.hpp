// The index map of a convolution over a dense grid, which needs no table.
#pragma once

#include "kernels/base.hpp"

namespace espalier::kernels {

/// See `GridWindow` in the IR. Rows count the cells of each item, with the last axis fastest.
struct alignas(8) Grid {
  struct Axis {
    int source, result, kernel, step, tap_step, offset, divisor;

    /// The source cell that a cell reads for a tap, or -1.
    ES_FN int cell_of(int cell, int tap) const {
      int at = cell * step + tap * tap_step + offset;
      if (divisor > 1) at = at % divisor == 0 ? at / divisor : -1;
      return u32(at) < u32(source) ? at : -1;
    }
  };
  Axis axes[3];

  /// The source row that a row reads for a tap, or -1.
  ES_FN int source_of(u32 tap, u32 row) const {
    int source = 0, stride = 1;
    bool inside = true;
    ES_UNROLL
    for (int i = 2; i >= 0; --i) {
      const Axis axis = axes[i];
      const int cell = axis.cell_of(row % axis.result, tap % axis.kernel);
      inside &= cell >= 0;
      source += cell * stride;
      stride *= axis.source;
      row /= axis.result;
      tap /= axis.kernel;
    }
    return inside ? source + int(row) * stride : -1;
  }

  /// Lists the rows from `first` that have the tap, by their offsets from `first`, with their
  /// source rows. Returns how many there are.
  ES_FN int list(int tap, int first, int rows, int* from, int* to) const {
    const Axis last = axes[2];
    Grid lines = *this;
    lines.axes[2] = {1, 1, 1, 0, 0, 0, 1};
    const int own_tap = tap % last.kernel;
    int count = 0;
    for (int r = 0, line = first / last.result, cell = first % last.result; r < rows;
         ++line, cell = 0) {
      const int source = lines.source_of(tap / last.kernel, line);
      for (; cell < last.result && r < rows; ++cell, ++r) {
        const int at = last.cell_of(cell, own_tap);
        from[count] = source * last.source + at;
        to[count] = r;
        count += (source | at) >= 0;
      }
    }
    return count;
  }
};

}  // namespace espalier::kernels

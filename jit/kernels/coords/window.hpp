// Builds the output coordinates and index maps of strided and transposed convolutions and pools.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

ES_FN int floor_mod(int value, int modulus) {
  const int rest = value % modulus;
  return rest < 0 ? rest + modulus : rest;
}

/// The window along one axis. Because of the stride, an input voxel can contribute only through
/// every `period`th tap, so it has at most `choices` taps.
struct AxisSpan {
  int kernel, stride, padding, dilation, period, choices;
  /// How far the output moves from one choice to the next.
  int step;
  /// The result's grid; 0 if it has none.
  int limit;
  bool transposed;

  /// The first tap through which coordinate `at` contributes, or at least `kernel` if there is
  /// none.
  ES_FN int first_tap(int at) const {
    if (transposed) return 0;
    if (dilation == 1) return floor_mod(at + padding, stride);
    for (int tap = 0; tap < smaller(period, kernel); ++tap) {
      if ((at + padding - tap * dilation) % stride == 0) return tap;
    }
    return kernel;
  }

  ES_FN int output(int at, int tap) const {
    const int reach = tap * dilation - padding;
    return transposed ? at * stride + reach : (at - reach) / stride;
  }

  ES_FN bool holds(int tap, int out) const {
    return (tap < kernel) & ((limit == 0) | (u32(out) < u32(limit)));
  }
};

/// Enumerates the output voxels that each source row may contribute to. Every row has the same
/// number of candidates, so that they can be indexed without a prefix sum, but some do not exist.
struct Candidates {
  const Voxel* voxels;
  AxisSpan x, y, z;

  ES_FN int per_row() const { return x.choices * y.choices * z.choices; }

  /// Calls `visit(candidate, tap, output)` for a row's candidates, with tap -1 if one does not
  /// exist.
  template <class Visit>
  ES_FN void each(i64 row, Visit visit) const {
    const Voxel from = voxels[row];
    const int first_x = x.first_tap(from.x), first_y = y.first_tap(from.y),
              first_z = z.first_tap(from.z);

    const Voxel start{from.item, x.output(from.x, first_x), y.output(from.y, first_y),
                      z.output(from.z, first_z)};
    i64 candidate = row * per_row();
    for (int i = 0; i < x.choices; ++i) {
      for (int j = 0; j < y.choices; ++j) {
        for (int k = 0; k < z.choices; ++k) {
          const int tx = first_x + i * x.period, ty = first_y + j * y.period,
                    tz = first_z + k * z.period;
          const Voxel to{from.item, start.x + i * x.step, start.y + j * y.step,
                         start.z + k * z.step};
          const bool exists = x.holds(tx, to.x) & y.holds(ty, to.y) & z.holds(tz, to.z);
          visit(candidate++, exists ? (i64(tx) * y.kernel + ty) * z.kernel + tz : -1, to);
        }
      }
    }
  }
};

struct WindowEntries {
  ES_TASK(WindowEntries, "coords/window.hpp");
  Candidates candidates;
  int items;
  Entry* entries;

  ES_FN void operator()(i64 row) const {
    candidates.each(row, [&](i64 at, i64 tap, Voxel to) {
      entries[at] = {key_of(to), tap >= 0 ? to.item : items, int(at)};
    });
  }
};

/// Writes the pairs into an index map [taps, rows]. Its rows are the outputs, or the sources if
/// `backward` is set.
struct WindowTable {
  ES_TASK(WindowTable, "coords/window.hpp");
  Candidates candidates;
  const int* output_of;
  i64 rows;
  bool backward;
  int* table;

  ES_FN void operator()(i64 row) const {
    candidates.each(row, [&](i64 at, i64 tap, Voxel) {
      if (tap < 0) return;
      const int output = output_of[at];
      table[tap * rows + (backward ? row : output)] = backward ? output : int(row);
    });
  }
};

/// Finds each source row's parent, the output at floor(coordinate / stride), or -1 if it has none.
/// With `as_slots` it writes parent × children per parent + child number instead.
struct FindParents {
  ES_TASK(FindParents, "coords/window.hpp");
  Candidates candidates;
  const int* output_of;
  bool as_slots;
  int* table;

  ES_FN void operator()(i64 row) const {
    const Voxel from = candidates.voxels[row];
    const int fx = candidates.x.stride, fy = candidates.y.stride, fz = candidates.z.stride;
    const int dx = floor_mod(from.x, fx), dy = floor_mod(from.y, fy), dz = floor_mod(from.z, fz);
    int parent = -1;
    candidates.each(row, [&](i64 at, i64 tap, Voxel to) {
      if (tap >= 0 && to.x * fx + dx == from.x && to.y * fy + dy == from.y &&
          to.z * fz + dz == from.z) {
        parent = output_of[at];
      }
    });
    table[row] = as_slots && parent >= 0 ? ((parent * fz + dz) * fy + dy) * fx + dx : parent;
  }
};

struct InvertTable {
  ES_TASK(InvertTable, "coords/window.hpp");
  const int* table;
  int* inverse;

  ES_FN void operator()(i64 row) const {
    if (table[row] >= 0) inverse[table[row]] = int(row);
  }
};

}  // namespace espalier::kernels

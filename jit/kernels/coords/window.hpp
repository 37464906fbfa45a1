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

/// Lists the outputs of a transposed window in sorted order, without sorting them. All candidates
/// must exist, and two sources' outputs must not interleave along an axis. The outputs of a slice
/// (the sources with one item and x) are then consecutive, and so are those of a line (one y too)
/// for each tap along x. Each index takes `run` sources.
struct PlaceOutputs {
  ES_TASK(PlaceOutputs, "coords/window.hpp");
  Candidates candidates;
  /// The sources' entries.
  const Entry* sorted;
  i64 count, run;
  Voxel* outputs;
  /// Each output is a group of one source.
  int *offsets, *sources, *output_of;

  struct Range {
    i64 first, last;
  };

  /// The entries in `within` that have the item of the one `at`, and its key above `low_bits`.
  ES_FN Range alike(i64 at, Range within, int low_bits) const {
    const u64 key = sorted[at].key >> low_bits << low_bits;
    const Entry lowest{key, sorted[at].item, 0}, next{key + (u64(1) << low_bits), lowest.item, 0};
    return {first_from(sorted, within.first, at, lowest),
            first_from(sorted, at, within.last, next)};
  }

  ES_FN void operator()(i64 part) const {
    const i64 ky = candidates.y.kernel, kz = candidates.z.kernel, taps = candidates.per_row();
    Range slice{0, 0}, line{0, 0};
    for (i64 at = part * run; at < smaller((part + 1) * run, count); ++at) {
      if (at >= slice.last) slice = alike(at, {slice.last, count}, 2 * kFieldBits);
      if (at >= line.last)
        line =
            alike(at, {line.last > slice.first ? line.last : slice.first, slice.last}, kFieldBits);
      const i64 first =
                    slice.first * taps + ((line.first - slice.first) * ky + at - line.first) * kz,
                step_x = (slice.last - slice.first) * ky * kz,
                step_y = (line.last - line.first) * kz;
      const int row = sorted[at].row;
      candidates.each(row, [&](i64 candidate, i64 tap, Voxel to) {
        const u32 across = u32(tap) / u32(kz);
        const i64 place =
            first + across / u32(ky) * step_x + across % u32(ky) * step_y + u32(tap) % u32(kz);
        outputs[place] = to;
        offsets[place + 1] = int(place + 1);
        sources[place] = row;
        output_of[candidate] = int(place);
      });
    }
    if (part == 0) offsets[0] = 0;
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

// Index maps and coordinates for sets that derive from another set or from a dense grid: by
// selecting, padding, subdividing, sorting or merging rows.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// The source of each row, when item i is a copy of the rows from `firsts[i]`.
struct PickItems {
  ES_TASK(PickItems, "coords/rows.hpp");
  const int *item_of, *starts, *firsts;
  int* sources;

  ES_FN void operator()(i64 row) const {
    const int item = item_of[row];
    sources[row] = firsts[item] + int(row - starts[item]);
  }
};

/// The row at each place of [items, length], or -1.
struct PadRows {
  ES_TASK(PadRows, "coords/rows.hpp");
  const int* starts;
  i64 length;
  int* sources;

  ES_FN void operator()(i64 at) const {
    const i64 item = at / length, row = starts[item] + at % length;
    sources[at] = row < starts[item + 1] ? int(row) : -1;
  }
};

/// Gathers voxels by `sources`, or copies them in order if it is null. Each voxel's new batch item
/// is `item_of[row]`, or if that is null its old item plus `shift`.
struct CopyVoxels {
  ES_TASK(CopyVoxels, "coords/rows.hpp");
  const Voxel* from;
  const int *sources, *item_of;
  int shift;
  Voxel* to;

  ES_FN void operator()(i64 row) const {
    Voxel voxel = from[sources != nullptr ? sources[row] : row];
    voxel.item = item_of != nullptr ? item_of[row] : voxel.item + shift;
    to[row] = voxel;
  }
};

/// Computes each child's voxel from its slot: parent row × children per parent + child number.
struct ChildVoxels {
  ES_TASK(ChildVoxels, "coords/rows.hpp");
  const Voxel* parents;
  const int* slots;
  int factor[3];
  Voxel* children;
  int* parent_of;

  ES_FN void operator()(i64 row) const {
    const int each = factor[0] * factor[1] * factor[2], child = slots[row] % each;
    const Voxel parent = parents[parent_of[row] = slots[row] / each];
    children[row] = {parent.item, parent.x * factor[0] + child % factor[0],
                     parent.y * factor[1] + child / factor[0] % factor[1],
                     parent.z * factor[2] + child / (factor[0] * factor[1])};
  }
};

/// The voxels of the listed `cells` of a dense grid [items, size…], or of all cells if that is
/// null.
struct CellVoxels {
  ES_TASK(CellVoxels, "coords/rows.hpp");
  const int* cells;
  int low[3], size[3];
  Voxel* voxels;

  ES_FN void operator()(i64 row) const {
    const int cell = cells != nullptr ? cells[row] : int(row);
    const int line = cell / size[2], plane = line / size[1];
    voxels[row] = {plane / size[0], low[0] + plane % size[0], low[1] + line % size[1],
                   low[2] + cell % size[2]};
  }
};

/// Writes each row's number into its cell of [items, size…].
struct PlaceInCells {
  ES_TASK(PlaceInCells, "coords/rows.hpp");
  const Voxel* voxels;
  int size[3];
  int* sources;

  ES_FN void operator()(i64 row) const {
    const Voxel v = voxels[row];
    sources[((i64(v.item) * size[0] + v.x) * size[1] + v.y) * size[2] + v.z] = int(row);
  }
};

struct OccupiedRuns {
  ES_TASK(OccupiedRuns, "coords/rows.hpp");
  const int* sources;
  i64 run;
  int* occupied;

  ES_FN void operator()(i64 index) const {
    bool any = false;
    for (i64 cell = index * run; cell < index * run + run; ++cell) any |= sources[cell] >= 0;
    occupied[index] = any ? int(index) : -1;
  }
};

struct MortonEntries {
  ES_TASK(MortonEntries, "coords/rows.hpp");
  const Voxel* voxels;
  Entry* entries;

  ES_FN void operator()(i64 row) const {
    const Voxel v = voxels[row];
    entries[row] = {interleave_bits(v.x + kFieldBias, v.y + kFieldBias, v.z + kFieldBias), v.item,
                    int(row)};
  }
};

/// Each index looks up `run` of the `count` voxels. Those often come sorted, so each is first
/// looked for just after the one before.
struct FindVoxels {
  ES_TASK(FindVoxels, "coords/rows.hpp");
  const Voxel* wanted;
  Directory directory;
  i64 count, run;
  int* sources;

  ES_FN void operator()(i64 index) const {
    constexpr i64 kNear = 8;
    const Entry* sorted = directory.sorted;
    for (i64 row = index * run, place = 0; row < smaller(count, (index + 1) * run); ++row) {
      const Entry entry{key_of(wanted[row]), wanted[row].item, 0};
      if (place > 0 && place + kNear < directory.count && sorted[place - 1].before_place(entry) &&
          !sorted[place + kNear].before_place(entry)) {
        while (sorted[place].before_place(entry)) ++place;
      } else {
        place = directory.place_of(wanted[row]);
      }
      sources[row] = directory.row_at(place, wanted[row]);
    }
  }
};

/// Writes one set's sort entries into a joint list, from index `first`. If `found` is given, the
/// rows that it marks with -1 are dropped.
struct SetEntries {
  ES_TASK(SetEntries, "coords/rows.hpp");
  const Voxel* voxels;
  const int* found;
  i64 first, items;
  Entry* entries;

  ES_FN void operator()(i64 row) const {
    const Voxel voxel = voxels[row];
    const bool dropped = found != nullptr && found[row] < 0;
    entries[first + row] = {key_of(voxel), dropped ? int(items) : voxel.item, int(first + row)};
  }
};

}  // namespace espalier::kernels

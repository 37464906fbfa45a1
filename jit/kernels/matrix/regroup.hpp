// Putting a sparse matrix's entries in another order, or into other blocks.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

/// Numbers the cells of a grid over some axes, the last fastest. A cell spans `step` indices.
struct CellGrid {
  struct Axis {
    const int* index;
    int step, cells;
  };

  Axis axes[8];
  int rank;

  ES_FN i64 cell_of(i64 entry) const {
    i64 cell = 0;
    for (int axis = 0; axis < rank; ++axis) {
      cell = cell * axes[axis].cells + axes[axis].index[entry] / axes[axis].step;
    }
    return cell;
  }
};

/// Writes each entry's cell number to `keys`, for sorting, or to `table` if `keys` is null.
struct NumberCells {
  ES_TASK(NumberCells, "matrix/regroup.hpp");
  CellGrid grid;
  Entry* keys;
  int* table;

  ES_FN void operator()(i64 entry) const {
    const i64 cell = grid.cell_of(entry);
    if (keys != nullptr) {
      keys[entry] = {u64(cell), 0, int(entry)};
    } else {
      table[entry] = int(cell);
    }
  }
};

/// Each group's index along an axis, from that of its first member.
struct IndexGroups {
  ES_TASK(IndexGroups, "matrix/regroup.hpp");
  CellGrid::Axis axis;
  const int *offsets, *members;
  int* table;

  ES_FN void operator()(i64 group) const {
    table[group] = axis.index[members[offsets[group]]] / axis.step;
  }
};

/// Inverts `places`, whose values must be distinct. If `rows` and `columns` are given, `places` has
/// each entry's block, and they give the entry's position within that block.
struct PlaceEntries {
  ES_TASK(PlaceEntries, "matrix/regroup.hpp");
  const int* places;
  int* table;
  const int *rows = nullptr, *columns = nullptr;
  int height = 1, width = 1;

  ES_FN void operator()(i64 entry) const {
    int place = places[entry];
    if (rows != nullptr)
      place = (place * height + rows[entry] % height) * width + columns[entry] % width;
    table[place] = int(entry);
  }
};

/// The entries of a matrix that are sorted by `major` and then by `minor`.
struct SortedEntries {
  const int *major, *minor, *offsets;
};

/// Finds how many of `other`'s entries come before each of `own`'s, and whether the next is the
/// same.
struct RankAmong {
  ES_TASK(RankAmong, "matrix/regroup.hpp");

  SortedEntries own, other;
  int* ranks;
  /// It may be null.
  u8* is_shared;

  ES_FN void operator()(i64 entry) const {
    const int minor = own.minor[entry], last = other.offsets[own.major[entry] + 1];
    int at = other.offsets[own.major[entry]];
    // This binary search has no branch on the data.
    for (int left = last - at; left > 0; left /= 2)
      at += (other.minor[at + left / 2] < minor) * (left - left / 2);
    ranks[entry] = at;
    if (is_shared != nullptr) is_shared[entry] = at < last && other.minor[at] == minor;
  }
};

/// Writes one operand's entries into the union. `shared_before` counts along the first operand.
struct PlaceInUnion {
  ES_TASK(PlaceInUnion, "matrix/regroup.hpp");

  SortedEntries own;
  const int *ranks, *shared_before;
  bool is_first;
  int *major, *minor, *sources;

  ES_FN void operator()(i64 entry) const {
    const i64 place = entry + ranks[entry] - shared_before[is_first ? entry : ranks[entry]];
    major[place] = own.major[entry];
    minor[place] = own.minor[entry];
    sources[place] = int(entry);
  }
};

}  // namespace espalier::kernels

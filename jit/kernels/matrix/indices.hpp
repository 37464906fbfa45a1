// Reading, checking and writing a sparse matrix's indices.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// A user's int32 or int64 numbers.
struct GivenIndices {
  const int* narrow;
  const i64* wide;

  ES_FN i64 operator[](i64 at) const { return narrow != nullptr ? narrow[at] : wide[at]; }
};

/// Copies indices as int32, and records in `fault` the first that is outside [0, bound).
struct ReadIndices {
  ES_TASK(ReadIndices, "matrix/indices.hpp");
  GivenIndices given;
  i64 bound;
  int *table, *fault;

  ES_FN void operator()(i64 at) const {
    const i64 index = given[at];
    if (index < 0 || index >= bound) lower_to(fault, int(at));
    table[at] = int(index);
  }
};

/// Copies CSR offsets as int32. They must start at 0, never decrease, and end at `entries`. `fault`
/// records the first that breaks this rule.
struct ReadOffsets {
  ES_TASK(ReadOffsets, "matrix/indices.hpp");
  GivenIndices given;
  i64 last, entries;
  int *table, *fault;

  ES_FN void operator()(i64 at) const {
    const i64 offset = given[at];
    const bool follows = at == 0 ? offset == 0 : offset >= given[at - 1];
    if (!follows || (at == last && offset != entries)) lower_to(fault, int(at));
    table[at] = int(offset);
  }
};

/// Records in `fault` the first entry that has the same major index as the entry before it, and a
/// minor index that is not greater.
struct CheckAscending {
  ES_TASK(CheckAscending, "matrix/indices.hpp");
  const int *major, *minor;
  int* fault;

  ES_FN void operator()(i64 at) const {
    if (at > 0 && major[at] == major[at - 1] && minor[at] <= minor[at - 1])
      lower_to(fault, int(at));
  }
};

struct CopyIndices {
  ES_TASK(CopyIndices, "matrix/indices.hpp");
  const int* from;
  i64 from_stride;
  int* to;
  i64 to_stride;

  ES_FN void operator()(i64 at) const { to[at * to_stride] = from[at * from_stride]; }
};

/// The entries of a block-diagonal matrix, whose blocks are copies of one of `height` by `width`.
/// Each copy lists its entries in `order`, if there is one.
struct RepeatEntries {
  ES_TASK(RepeatEntries, "matrix/indices.hpp");
  const int *rows, *columns, *order;
  i64 entries, height, width;
  int *new_rows, *new_columns, *sources;

  ES_FN void operator()(i64 at) const {
    const i64 copy = at / entries;
    const int entry = order != nullptr ? order[at % entries] : int(at % entries);
    new_rows[at] = int(copy * height + rows[entry]);
    new_columns[at] = int(copy * width + columns[entry]);
    sources[at] = entry;
  }
};

/// Lists the index along one axis of each flagged cell of a dense array. `places` is the exclusive
/// prefix sum of the flags.
struct ListFlagged {
  ES_TASK(ListFlagged, "matrix/indices.hpp");
  const int* places;
  i64 stride, size;
  int* table;

  ES_FN void operator()(i64 cell) const {
    if (places[cell + 1] > places[cell]) table[places[cell]] = int(cell / stride % size);
  }
};

/// Where each index starts in a sorted list.
struct FindStarts {
  ES_TASK(FindStarts, "matrix/indices.hpp");
  const int* sorted;
  i64 count;
  int* offsets;

  ES_FN void operator()(i64 index) const {
    offsets[index] = int(partition_point(0, count, [&](i64 at) { return sorted[at] < index; }));
  }
};

/// Expands block indices to element indices along one axis. A block has `volume` elements. Along
/// this axis it has `size` of them, which are stored `stride` apart.
struct SpreadIndices {
  ES_TASK(SpreadIndices, "matrix/indices.hpp");
  const int* of_blocks;
  int volume, size, stride;
  int* table;

  ES_FN void operator()(i64 at) const {
    table[at] = of_blocks[int(at) / volume] * size + int(at) % volume / stride % size;
  }
};

}  // namespace espalier::kernels

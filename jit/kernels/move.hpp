// Tasks that move elements of any dtype, where the sizes must not be compiled in.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// Calls `f` with a zero of an unsigned type that has so many bytes.
template <class F>
ES_FN void with_bits(i64 bytes, F f) {
  if (bytes == 4) return f(u32());
  if (bytes == 2) return f(u16());
  if (bytes == 8) return f(u64());
  f(u8());
}

/// Row r of `to` is row `sources`[r] of `from`, or zeros for -1. With `scatters`, row r of `from`
/// goes to row `sources`[r] of `to`.
struct TakeRows {
  ES_TASK(TakeRows, "move.hpp");
  static constexpr bool kVectorised = true;
  const void* from;
  const int* sources;
  void* to;
  i64 width, element_bytes;
  bool scatters;

  ES_FN void operator()(i64 row) const {
    const i64 source = sources[row];
    with_bits(element_bytes, [&]<class Bits>(Bits) {
      const auto* given = static_cast<const Bits*>(from);
      // Starting a vector loop would take longer than moving one element.
      if (width == 1 && !scatters)
        return void(static_cast<Bits*>(to)[row] = source >= 0 ? given[source] : 0);
      for (i64 c = 0; c < width; ++c) {
        if (!scatters)
          static_cast<Bits*>(to)[row * width + c] = source >= 0 ? given[source * width + c] : 0;
        if (scatters && source >= 0)
          static_cast<Bits*>(to)[source * width + c] = given[row * width + c];
      }
    });
  }
};

/// Row r of `to` is the sum of the rows of group r.
struct AddGroups {
  ES_TASK(AddGroups, "move.hpp");
  const float* from;
  const int *offsets, *members;
  float* to;
  i64 width;

  ES_FN void operator()(i64 row) const {
    for (i64 c = 0; c < width; ++c) {
      double sum = 0;
      for (int at = offsets[row]; at < offsets[row + 1]; ++at) sum += from[members[at] * width + c];
      to[row * width + c] = float(sum);
    }
  }
};

/// Adds each element of [outer, `length`, `inner`] to the element of `to` that `sources` names.
/// Each index takes a line along the middle axis, and no two lines may name the same element.
struct AddAlongLines {
  ES_TASK(AddAlongLines, "move.hpp");
  const float* from;
  const int* sources;
  float* to;
  i64 length, inner;

  ES_FN void operator()(i64 line) const {
    i64 at = inner == 1 ? line * length : line / inner * length * inner + line % inner;
    for (i64 i = 0; i < length; ++i, at += inner) to[sources[at]] += from[at];
  }
};

/// Copies up to `kMostParts` parts side by side into each row of `to`. A row has `pitch` elements,
/// of which part i takes those from `starts`[i]. Each index copies `run` elements of one row.
struct JoinParts {
  ES_TASK(JoinParts, "move.hpp");
  static constexpr int kMostParts = 16;
  const void* parts[kMostParts];
  i64 starts[kMostParts + 1];
  void* to;
  i64 count, pitch, run, element_bytes;

  ES_FN void operator()(i64 index) const {
    const i64 runs = (starts[count] - starts[0] + run - 1) / run, row = index / runs;
    const i64 first = starts[0] + index % runs * run, last = smaller(first + run, starts[count]);
    with_bits(element_bytes, [&]<class Bits>(Bits) {
      ES_UNROLL
      for (int i = 0; i < kMostParts; ++i) {
        if (i >= count || starts[i] >= last) break;
        const Bits* from =
            static_cast<const Bits*>(parts[i]) + row * (starts[i + 1] - starts[i]) - starts[i];
        const i64 end = smaller(last, starts[i + 1]);
        ES_SIMD
        for (i64 at = first > starts[i] ? first : starts[i]; at < end; ++at)
          static_cast<Bits*>(to)[row * pitch + at] = from[at];
      }
    });
  }
};

/// Writes rows of `width` into [planes, width, cells], with zeros where `table` has -1. With
/// `gathers`, it reads them back. Each index takes `run` cells.
struct ScatterPlanes {
  ES_TASK(ScatterPlanes, "move.hpp");

  const void* from;
  const int* table;
  void* to;
  i64 width, cells, run, element_bytes;
  bool gathers;

  ES_FN void operator()(i64 index) const {
    const i64 runs = (cells + run - 1) / run, plane = index / runs;
    const i64 first = index % runs * run, last = smaller(first + run, cells),
              start = plane * width * cells;
    with_bits(element_bytes, [&]<class Bits>(Bits) {
      const Bits* given = static_cast<const Bits*>(from);
      Bits* result = static_cast<Bits*>(to);
      for (i64 c = 0; !gathers && c < width; ++c) {
        for (i64 cell = first; cell < last; ++cell) result[start + c * cells + cell] = 0;
      }
      for (i64 cell = first; cell < last; ++cell) {
        const i64 row = table[plane * cells + cell];
        for (i64 c = 0; row >= 0 && c < width; ++c) {
          const i64 dense = start + c * cells + cell, sparse = row * width + c;
          result[gathers ? sparse : dense] = given[gathers ? dense : sparse];
        }
      }
    });
  }
};

#ifndef __CUDACC__
/// Reads four words from each of four rows that are `pitch` apart, and writes column i at
/// `place(i)`.
template <class Word, class Place>
ES_FN void transpose_square(const Word* from, i64 pitch, const Place& place) {
  using Four = u32 __attribute__((vector_size(16), aligned(4), may_alias));
  const auto row = [&](i64 i) { return *reinterpret_cast<const Four*>(from + i * pitch); };
  const Four ab_low = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5),
             ab_high = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7),
             cd_low = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5),
             cd_high = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
  const auto column = [&](i64 i) { return reinterpret_cast<Four*>(place(i)); };
  *column(0) = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
  *column(1) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
  *column(2) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
  *column(3) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}
#endif

/// From [planes, height, width] to [planes, width, height]. Each index moves a tile.
struct TransposePlanes {
  ES_TASK(TransposePlanes, "move.hpp");
  const void* from;
  void* to;
  i64 height, width, tile_height, tile_width, element_bytes;

#ifndef __CUDACC__
  /// Transposes a tile in squares of 4 by 4. The last of each row and column may overlap its
  /// neighbour.
  ES_FN void by_fours(const u32* given, u32* result, i64 top, i64 bottom, i64 left,
                      i64 right) const {
    const auto square = [&](i64 y, i64 x) {
      const i64 column = smaller(x, right - 4), row = smaller(y, bottom - 4);
      transpose_square(given + row * width + column, width,
                       [&](i64 i) { return result + (column + i) * height + row; });
    };
    // Long rows may all fall in the same sets of the cache, so only four are in use at a time.
    if (width > height) {
      for (i64 y = top; y < bottom; y += 4) {
        for (i64 x = left; x < right; x += 4) square(y, x);
      }
    } else {
      for (i64 x = left; x < right; x += 4) {
        for (i64 y = top; y < bottom; y += 4) square(y, x);
      }
    }
  }
#endif

  ES_FN void operator()(i64 index) const {
    const i64 down = (height + tile_height - 1) / tile_height,
              across = (width + tile_width - 1) / tile_width;
    const i64 plane = index / (down * across) * height * width;
    const i64 top = index % down * tile_height, left = index / down % across * tile_width;
    const i64 bottom = smaller(top + tile_height, height),
              right = smaller(left + tile_width, width);
    with_bits(element_bytes, [&]<class Bits>(Bits) {
      const Bits* given = static_cast<const Bits*>(from) + plane;
      Bits* result = static_cast<Bits*>(to) + plane;
#ifndef __CUDACC__
      if constexpr (sizeof(Bits) == 4) {
        if (bottom - top >= 4 && right - left >= 4)
          return by_fours(given, result, top, bottom, left, right);
      }
#endif
      // The inner loop runs along the tile's longer side.
      for (i64 y = top; tile_width > tile_height && y < bottom; ++y) {
        for (i64 x = left; x < right; ++x) result[x * height + y] = given[y * width + x];
      }
      for (i64 x = left; tile_width <= tile_height && x < right; ++x) {
        ES_SIMD
        for (i64 y = top; y < bottom; ++y) result[x * height + y] = given[y * width + x];
      }
    });
  }
};

}  // namespace espalier::kernels

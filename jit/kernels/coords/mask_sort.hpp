// Orders an index map's positions by the taps that they have, so that a GEMM tile gets rows with
// similar taps. It is a stable radix sort on a GPU, with one launch for each digit.
//
// A pass needs to know how often each digit occurs in each tile of its input. The launch before it
// counts that, as it writes each record. So no block waits for another.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

struct alignas(8) MaskRecord {
  u32 key;
  int position;
};

/// For one pass, a row of `kDigits` counts for each tile, and then one for each group of tiles.
/// With about √tiles groups, a block adds up few rows to find where its records go.
struct DigitCounts {
  static constexpr int kBits = 9, kDigits = 1 << kBits, kTile = 2048;
  /// Null if there is no such pass.
  u32* counts;
  int shift, tiles, group;

  ES_FN int groups() const { return (tiles + group - 1) / group; }
  ES_FN u32 digit(u32 key) const { return key >> shift & (kDigits - 1); }
  ES_FN u32* of_tile(u32 tile) const { return counts + i64(tile) * kDigits; }
  ES_FN u32* of_group(u32 index) const { return of_tile(tiles + index); }

#ifdef __CUDACC__
  /// The lanes that count the same thing add to it once.
  ES_FN void add(u32 place, u32 key) const {
    const u32 tile = place / kTile,
              peers = __match_any_sync(__activemask(), tile << kBits | digit(key));
    if (__ffs(peers) - 1 != threadIdx.x % 32) return;
    atomicAdd(of_tile(tile) + digit(key), __popc(peers));
    atomicAdd(of_group(tile / group) + digit(key), __popc(peers));
  }
#endif
};

/// Makes each position's key from the `count` taps in `ranked`, most significant first.
struct MaskKeys {
  ES_TASK(MaskKeys, "coords/mask_sort.hpp");
  static constexpr int kMostTaps = 3 * DigitCounts::kBits;
  const int* sources;
  i64 rows, count;
  MaskRecord* records;
  DigitCounts next;
  int ranked[kMostTaps];

#ifdef __CUDACC__
  ES_FN void operator()(i64 at) const {
    // The mask is read as a Gray code, so that neighbours in the order differ in few taps. Starting
    // from odd parity reverses the order: the emptiest tiles come last, and fill a launch's tail.
    u32 key = 0, parity = 1;
    for (i64 i = 0; i < count; ++i) {
      parity ^= u32(sources[ranked[i] * rows + at] >= 0);
      key = key << 1 | parity;
    }
    records[at] = {key, int(at)};
    next.add(u32(at), key);
  }
#endif
};

/// One pass. It must be launched on whole blocks, one for each tile.
struct SortByDigit {
  ES_TASK(SortByDigit, "coords/mask_sort.hpp");
  static constexpr int kThreads = 256, kWarps = kThreads / 32, kOwn = DigitCounts::kTile / kThreads;
  const MaskRecord* from;
  MaskRecord* to;
  i64 rows;
  DigitCounts own, next;

#ifdef __CUDACC__
  /// Where this tile's records with the thread's two digits start, which are 2t and 2t + 1.
  ES_FN uint2 starts(u32 tile) const {
    __shared__ u32 of_warp[kWarps];
    const auto add = [](uint2& sum, const u32* row) {
      const uint2 counts = reinterpret_cast<const uint2*>(row)[threadIdx.x];
      sum = {sum.x + counts.x, sum.y + counts.y};
    };
    const u32 group = tile / own.group, lane = threadIdx.x % 32;
    // They are followed by the rest of their digit, from this tile on, and by all higher digits.
    uint2 rest{};
    for (u32 i = group + 1; i < own.groups(); ++i) add(rest, own.of_group(i));
    uint2 all = rest;
    for (u32 i = 0; i <= group; ++i) add(all, own.of_group(i));
    for (u32 i = tile; i < smaller<u32>((group + 1) * own.group, own.tiles); ++i)
      add(rest, own.of_tile(i));

    u32 higher = all.x + all.y;
    ES_UNROLL
    for (int distance = 1; distance < 32; distance *= 2) {
      const u32 more = __shfl_down_sync(~0u, higher, distance);
      if (lane + distance < 32) higher += more;
    }
    if (lane == 0) of_warp[threadIdx.x / 32] = higher;
    __syncthreads();
    higher -= all.x + all.y;
    for (u32 warp = threadIdx.x / 32 + 1; warp < kWarps; ++warp) higher += of_warp[warp];
    return {u32(rows) - higher - all.y - rest.x, u32(rows) - higher - rest.y};
  }

  ES_FN void operator()(i64 index) const {
    __shared__ uint2 pairs[kWarps][kThreads];
    const u32 tile = u32(index / kThreads), warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const i64 first = i64(tile) * DigitCounts::kTile + warp * 32 * kOwn + lane;
    u32* const seen = reinterpret_cast<u32*>(pairs[warp]);
    MaskRecord records[kOwn];
    ES_UNROLL
    for (int i = 0; i < kOwn; ++i) {
      // The padding comes last in the tile, so it moves no record.
      records[i] = first + 32 * i < rows ? from[first + 32 * i] : MaskRecord{0, -1};
      pairs[warp][32 * i + lane] = {};
    }

    // Each warp ranks its records among its own that have the same digit.
    u32 ranks[kOwn];
    ES_UNROLL
    for (int i = 0; i < kOwn; ++i) {
      const u32 digit = own.digit(records[i].key), peers = __match_any_sync(~0u, digit);
      __syncwarp();
      ranks[i] = seen[digit] + __popc(peers & ((1u << lane) - 1));
      __syncwarp();
      if (peers >> lane == 1) seen[digit] = ranks[i] + 1;
    }

    // The warps' counts become their starts. `starts` has the barrier that this needs.
    uint2 start = starts(tile);
    ES_UNROLL
    for (auto& of_warp : pairs) {
      const uint2 counts = of_warp[threadIdx.x];
      of_warp[threadIdx.x] = start;
      start = {start.x + counts.x, start.y + counts.y};
    }
    __syncthreads();
    ES_UNROLL
    for (int i = 0; i < kOwn; ++i) {
      if (records[i].position < 0) return;
      const u32 place = seen[own.digit(records[i].key)] + ranks[i];
      to[place] = records[i];
      if (next.counts != nullptr) next.add(place, records[i].key);
    }
  }
#endif
};

/// Puts an index map's positions in the order of `records`.
struct ReorderTable {
  ES_TASK(ReorderTable, "coords/mask_sort.hpp");
  const MaskRecord* records;
  const int* sources;
  i64 rows, taps;
  int *new_sources, *order;

  ES_FN void operator()(i64 at) const {
    const i64 from = order[at] = records[at].position;
    for (i64 tap = 0; tap < taps; ++tap) new_sources[tap * rows + at] = sources[tap * rows + from];
  }
};

}  // namespace espalier::kernels

// A tile of one attention head's rows in shared memory, and the loader that fills it.
#pragma once

#include "kernels/cuda/gemm/stage.cuh"
#include "kernels/sequences.hpp"

namespace espalier::kernels {

/// Rows are padded with zeros to a multiple of `Unit` columns. To avoid bank conflicts, the same
/// 16-byte chunk of eight adjacent rows is spread over all the banks. A swizzle does that if a row
/// is a multiple, a half or a quarter of 128 bytes, and otherwise an odd pitch does.
template <class T, int Rows, int Width, int Unit = 16>
struct HeadTile {
  using Element = T;
  static constexpr int kRows = Rows, kWidth = Width, kColumns = pieces(Width, Unit) * Unit;
  static constexpr int kPerChunk = sizeof(Chunk) / sizeof(T), kChunks = kColumns / kPerChunk;
  static constexpr bool kSwizzled = is_head_swizzled(sizeof(T), kChunks);
  static constexpr int kPitch = head_pitch(sizeof(T), kChunks);

  Chunk chunks[Rows * kPitch];

  ES_FN static u32 place(u32 row, u32 chunk) {
    return row * kPitch + (kSwizzled ? chunk ^ row % 8 / pieces(8, kChunks) : chunk);
  }

  ES_FN u32 address(u32 row, u32 chunk) const { return shared_address(chunks + place(row, chunk)); }

  /// Given the address of a row's chunk 0 or 1, returns the address `down` rows and `across` chunks
  /// further on. They must be multiples of 8 and of 2. Constants cost one instruction at most.
  ES_FN static u32 moved(u32 from, u32 down, u32 across) {
    const u32 swizzled = kSwizzled ? across % 8 : 0;
    return (from ^ swizzled * sizeof(Chunk)) + (down * kPitch + across - swizzled) * sizeof(Chunk);
  }

  ES_FN T* element(u32 row, u32 column) {
    return reinterpret_cast<T*>(chunks + place(row, column / kPerChunk)) + column % kPerChunk;
  }
};

/// A prologue's sink that writes one row of a tile.
template <class Tile>
struct HeadRow {
  Tile& tile;
  u32 row;
};

template <class Tile, int Lanes, class X>
ES_FN void stage(HeadRow<Tile> to, Run<Lanes> run, const X& value) {
  using T = typename Tile::Element;
  constexpr int kPiece = smaller(Lanes, Tile::kPerChunk), kBytes = kPiece * sizeof(T);
  ES_UNROLL
  for (int first = 0; first < Lanes; first += kPiece) {
    const auto piece = generate<kPiece>([&](int i) { return narrow<T>(lane(value, first + i)); });
    T* target = to.tile.element(to.row, run.at + first);
    if constexpr (kBytes >= 4) {
      *reinterpret_cast<Words<kBytes>*>(target) = bit_cast<Words<kBytes>>(piece);
    } else {
      *target = piece.lanes[0];
    }
  }
}

/// Fills a tile with one head of an operand's rows, and with zeros after the last row. An operand
/// that is stored as the atom reads it arrives by async copy, and any other through its prologue.
/// The `Threads` that load are those from `First`.
template <class Statement, int Threads, class Args, int First = 0>
struct HeadLoader {
  const Args& a;
  int head;

  ES_FN static u32 thread() { return threadIdx.x - First; }

  /// `span` must not be empty. Other threads may read the tile after `wait_group` and a barrier.
  template <class Operand, class Tile>
  ES_FN void start(Tile& tile, const Side& side, Span span) const {
    if constexpr (Operand::kDirect) {
      ES_UNROLL
      for (int first = 0; first < Tile::kChunks; first += Threads)
        copy<Operand>(tile, side, span, first);
      commit_group();
    } else {
      compute<Operand>(tile, side, span);
    }
  }

  ES_FN static constexpr int thread_group_for(int chunks) {
    int size = 1;
    while (size < smaller(chunks, Threads)) size *= 2;
    return size;
  }

  /// Copies up to `Threads` chunks of each row, starting at chunk `first`.
  template <class Operand, class Tile>
  ES_FN void copy(Tile& tile, const Side& side, Span span, int first) const {
    constexpr int kGroupSize = thread_group_for(Tile::kChunks),
                  kThreadGroups = Threads / kGroupSize;
    // Before sm_80 the copies pass through registers, so they are made in small batches.
    constexpr int kTurns = pieces(Tile::kRows, kThreadGroups), kBatch = smaller(kTurns, 4);
    const u32 chunk = first + thread() % kGroupSize, top = thread() / kGroupSize;
    if (chunk >= Tile::kChunks || (kThreadGroups > Tile::kRows && top >= Tile::kRows)) return;
    const bool inside = chunk * Tile::kPerChunk < Tile::kWidth;
    const Run<Tile::kPerChunk> run{head * Tile::kWidth +
                                   (inside ? int(chunk) * Tile::kPerChunk : 0)};
    ES_UNROLL
    for (int turn = 0; turn < kTurns; turn += kBatch) {
      AsyncCopies<kBatch * Threads, Threads> copies;
      ES_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        const int down = (turn + i) * kThreadGroups, row = top + down;
        const int position = span.first + smaller(row, span.size() - 1);
        const void* from = nullptr;
        Operand::locate(a, side.row<Statement::kListed>(position), run, from);
        const u32 to =
            tile.address(top + down % 8, chunk) + down / 8 * 8 * Tile::kPitch * sizeof(Chunk);
        copies.start(i, to, from, inside && row < span.size());
      }
      copies.commit();
    }
  }

  template <class Operand, class Tile>
  ES_FN void compute(Tile& tile, const Side& side, Span span) const {
    constexpr int kGroupSize = Operand::kGroupSize;
    const ThreadGroup<kGroupSize> thread_group{};
#pragma unroll 1
    for (u32 row = thread() / kGroupSize; row < Tile::kRows; row += Threads / kGroupSize) {
      const bool present = int(row) < span.size();
      if (present) {
        const i64 source = side.row<Statement::kListed>(span.first + row);
        Operand::prologue(a, source * Statement::kHeads + head, thread_group,
                          HeadRow<Tile>{tile, row});
      }
#pragma unroll 1
      for (int at = (present ? Tile::kWidth : 0) + thread_group.rank(); at < Tile::kColumns;
           at += kGroupSize) {
        *tile.element(row, at) = {};
      }
    }
  }
};

}  // namespace espalier::kernels

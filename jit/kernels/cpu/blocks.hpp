// One block row of a block-sparse matrix times a dense matrix, on the CPU.
#pragma once

#include "kernels/cpu/math.hpp"
#include "kernels/cpu/memory.hpp"

namespace espalier::kernels {

/// The [Rows, Width] accumulators for a row of sparse blocks, each [Rows, BlockK]. They are
/// computed one register tile at a time. Each adds its terms in order, so its bits do not depend on
/// the tile's shape.
template <int Rows, int BlockK, int Width>
struct BlockAccumulators {
  static constexpr int kTileRows = 4, kTileColumns = (kLanes == 16 ? 4 : 3) * kLanes;
  /// In unrolled code, every address is a constant offset from the block's.
  static constexpr int kUnrolled = BlockK < 16 ? BlockK : 16;

  float acc[Rows * Width];

  template <int Height, int Columns>
  struct Tile {
    static constexpr int kVectors = (Columns + kLanes - 1) / kLanes;

    int row, column;
    Vec<float> acc[Height][kVectors];

    /// Calls `f` for each run of a row of the tile, which starts at `first`.
    template <class F>
    ES_FN static void runs(int first, F f) {
      constexpr int kWhole = Columns / kLanes;
      ES_UNROLL
      for (int v = 0; v < kWhole; ++v) f(Run<kLanes>{first + v * kLanes, v});
      if constexpr (kWhole < kVectors)
        f(Run<kLanes, Columns % kLanes>{first + kWhole * kLanes, kWhole});
    }

    template <class Block, class Dense>
    ES_FN void add_term(int k, Block block, Dense dense) {
      Vec<float> x[kVectors];
      runs(k * Width + column,
           [&](auto run) ES_INLINE { x[run.step] = all<Vec<float>>(dense(run)); });
      ES_UNROLL
      for (int i = 0; i < Height; ++i) {
        const float factor = block((row + i) * BlockK + k);
        ES_UNROLL
        for (int v = 0; v < kVectors; ++v) acc[i][v] = fma(factor, x[v], acc[i][v]);
      }
    }

    /// Accumulates one sparse block. `block` reads an element of it, and `dense` reads a run of the
    /// [BlockK, Width] part of the dense matrix that it multiplies.
    template <class Block, class Dense>
    ES_FN void add(Block block, Dense dense) {
#pragma GCC unroll 1
      for (int first = 0; first < BlockK; first += kUnrolled) {
        ES_UNROLL
        for (int k = 0; k < kUnrolled; ++k) {
          if (BlockK % kUnrolled == 0 || first + k < BlockK) add_term(first + k, block, dense);
        }
      }
    }
  };

  template <int Count>
  ES_FN void put(Run<kLanes, Count> run, Vec<float> value) {
    write<Count>(acc + run.at, value);
  }

  template <int Height, int Columns, class AddBlocks>
  ES_FN void fold_tile(int row, int column, AddBlocks add_blocks) {
    Tile<Height, Columns> tile{row, column, {}};
    add_blocks(tile);
    ES_UNROLL
    for (int i = 0; i < Height; ++i) {
      tile.runs((row + i) * Width + column,
                [&](auto run) ES_INLINE { put(run, tile.acc[i][run.step]); });
    }
  }

  template <int Columns, class AddBlocks>
  ES_FN void fold_columns(int column, AddBlocks add_blocks) {
    int row = 0;
#pragma GCC unroll 1
    for (; row + kTileRows <= Rows; row += kTileRows)
      fold_tile<kTileRows, Columns>(row, column, add_blocks);
    if constexpr (Rows % kTileRows != 0)
      fold_tile<Rows % kTileRows, Columns>(row, column, add_blocks);
  }

  /// `add_blocks(tile)` calls `tile.add` for each block of the row.
  template <class AddBlocks>
  ES_FN void fold(AddBlocks add_blocks) {
    int column = 0;
#pragma GCC unroll 1
    for (; column + kTileColumns <= Width; column += kTileColumns)
      fold_columns<kTileColumns>(column, add_blocks);
    if constexpr (Width % kTileColumns != 0) fold_columns<Width % kTileColumns>(column, add_blocks);
  }
};

}  // namespace espalier::kernels

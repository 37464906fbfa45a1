// The weight gradient of a convolution or a linear layer on the CPU. For each tap (kernel offset):
//
//   weight_gradient[:, tap, :] = Σ over the tap's pairs of gradient[to]ᵀ · source[from]
//
// A pair is a source row and the result row that reads it through the tap. A block (one call of the
// kernel, on one thread) computes a tile of outputs by inputs, for several taps and one split-K
// range of positions (see kernels/weight_grad.hpp). A later kernel adds up the splits.
//
// The block takes `TileRows` positions at a time, whose rows stay in L2 for all its taps. It lists
// each tap's pairs, and multiplies them in batches of `Batch` that stay in L1.
#pragma once

#include "kernels/cpu/linear.hpp"
#include "kernels/weight_grad.hpp"

namespace espalier::kernels {

/// A register block is `BlockOuts` outputs by `Vectors` vectors of inputs. In bfloat16, the rows of
/// two consecutive pairs are interleaved, and multiplied in one step.
template <WeightGradHooks Statement, class Tiles, class Terms, int TileRows, int Batch,
          int BlockOuts, int Vectors>
struct WeightGrad {
  static constexpr int kOuts = Tiles::kOuts, kIns = Tiles::kIns, kBlockN = Vectors * kLanes;
  static constexpr bool kPaired = Terms::kInputs == 2;
  static constexpr int kWords = Batch / Terms::kInputs;
  static constexpr int kBlocks = (kOuts + BlockOuts - 1) / BlockOuts * (kIns / kBlockN);

  /// One operand's rows for a batch, at the block's `Columns` columns.
  template <class Side, int Columns>
  struct Rows {
    /// Whether rows are read in place. Wide rows are staged, since they map to too few cache sets.
    static constexpr bool kDirect = !kPaired && Side::kStored && Side::kWidth > 0 &&
                                    Side::kWidth % Columns == 0 && Side::kWidth <= 128 &&
                                    Statement::kGroups == 1;

    /// The last two rows are where a word's inputs are staged.
    float staged[kWords + 2][Columns + 16];
    const float* at[Batch];

    template <class Args>
    ES_FN void find(const Args& a, const int* rows, int count, int column) {
      const ColumnWindow part{{}, column, smaller(column + Columns, Side::width(a))};
      for (int i = 0; i < count; ++i) {
        if constexpr (kDirect) {
          at[i] = static_cast<const float*>(Side::stored(a)) + i64(rows[i]) * Side::kWidth + column;
        } else if (column < Side::width(a)) {
          float* const row = staged[kPaired ? kWords + i % 2 : i];
          Side::prologue(a, rows[i], part, row - column);
          if constexpr (kPaired) {
            if (i % 2 == 1 || i + 1 == count) pair_up(staged[i / 2], i % 2 == 1);
          }
        }
      }
    }

    ES_FN void pair_up(float* words, bool has_second) {
      for (int c = 0; c < Columns; c += kLanes) {
        write<kLanes>(words + c, Terms::pair(read<float, kLanes>(staged[kWords] + c),
                                             or_zero(has_second,
                                                     read<float, kLanes>(staged[kWords + 1] + c))));
      }
    }

    ES_FN const float* row(i64 i) const { return kDirect ? at[i] : staged[i]; }

    template <class Args>
    ES_FN static void expect(const Args& a, i64 row, int column) {
      Side::streams(a, [&](const auto* tensor) ES_INLINE {
        prefetch_row<Columns>(tensor + row * Side::width(a) + column, 0);
      });
    }
  };
  using Sources = Rows<typename Statement::Source, kIns>;
  using Gradients = Rows<typename Statement::Gradient, kOuts>;

  struct Scratch {
    float acc[Tiles::kTaps][kOuts][kIns];
    Sources sources;
    Gradients gradients;
    /// Pair i is source row `from[i]` and result row `to[i]`.
    int from[TileRows + Batch], to[TileRows + Batch];
  };

  template <int Outs>
  ES_OUT_OF_LINE void add_block(const Scratch& s, int count, i64 out, i64 in, float* acc) {
    Vec<float> block[Outs][Vectors] = {};
    for (i64 pair = 0; pair * Terms::kInputs < count; ++pair) {
      const float *source = s.sources.row(pair) + in, *gradient = s.gradients.row(pair) + out;
      // Otherwise the compiler keeps a register for each output's offset, and spills those.
      asm("" : "+r"(source), "+r"(gradient));
      Vec<float> x[Vectors];
      ES_UNROLL
      for (int v = 0; v < Vectors; ++v) x[v] = read<float, kLanes>(source + v * kLanes);
      ES_UNROLL
      for (int o = 0; o < Outs; ++o) {
        ES_UNROLL
        for (int v = 0; v < Vectors; ++v) block[o][v] = Terms::add(gradient[o], x[v], block[o][v]);
      }
    }
    ES_UNROLL
    for (int i = 0; i < Outs * Vectors; ++i) {
      float* sum = acc + (out + i / Vectors) * kIns + in + i % Vectors * kLanes;
      write<kLanes>(sum, read<float, kLanes>(sum) + block[i / Vectors][i % Vectors]);
    }
  }

  /// Accumulates one tap's pairs. Between its register blocks, each batch prefetches the next
  /// batch.
  template <class Args>
  ES_FN static void add_pairs(const Args& a, const Tiles& tile, Scratch& s, int count, float* acc) {
    for (int first = 0; first < count; first += Batch) {
      const int size = smaller(Batch, count - first), next_last = smaller(first + 2 * Batch, count);
      s.sources.find(a, s.from + first, size, tile.in);
      s.gradients.find(a, s.to + first, size, tile.out);
      int next = first + Batch;
      for (int in = 0; in < kIns; in += kBlockN) {
        for (int out = 0; out < kOuts; out += BlockOuts) {
          for (int i = 0; i < (Batch + kBlocks - 1) / kBlocks && next < next_last; ++i, ++next) {
            Sources::expect(a, s.from[next], tile.in);
            Gradients::expect(a, s.to[next], tile.out);
          }
          if (out + BlockOuts <= kOuts) {
            add_block<BlockOuts>(s, size, out, in, acc);
          } else if constexpr (kOuts % BlockOuts != 0) {
            add_block<kOuts % BlockOuts>(s, size, out, in, acc);
          }
        }
      }
    }
  }

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void* scratch) {
    Scratch& s = *static_cast<Scratch*>(scratch);
    const Tiles tile(a, block);
    const int taps = smaller(Tiles::kTaps, Statement::kTaps - tile.tap);
    // This also clears the staged rows' padding. Its results are dropped, but stray subnormal
    // numbers there would slow the arithmetic.
    __builtin_memset(&s, 0, sizeof s);
    for (i64 first = tile.first; first < tile.last; first += TileRows) {
      const i64 last = smaller(first + TileRows, tile.last);
      for (int tap = 0; tap < taps; ++tap) {
        int count = 0;
        if constexpr (Statement::kGrid) {
          count =
              tile.operands.grid.list(tile.tap + tap, int(first), int(last - first), s.from, s.to);
          for (int i = 0; i < count; ++i) s.to[i] += int(first);
        }
        for (i64 position = first; !Statement::kGrid && position < last; ++position) {
          s.to[count] = tile.row_at(position);
          s.from[count] = tile.source_at(tile.tap + tap, position);
          count += s.from[count] >= 0;
        }
        add_pairs(a, tile, s, count, s.acc[tap][0]);
      }
    }
    for (int out = 0; out < kOuts; ++out) {
      for (int tap = 0; tap < taps; ++tap) {
        for (int in = 0; in < kIns; ++in) tile.put(tile.tap + tap, out, in, s.acc[tap][out][in]);
      }
    }
  }
};

}  // namespace espalier::kernels

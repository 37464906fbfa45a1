// Float linear layers on the CPU. Result row r reads source row r, so there is no index map.
//
// A block (one call of the kernel, on one thread) takes a tile of rows. It reads them in place, or
// stages them through the prologue, and multiplies them by the packed weight (dense.hpp). Any
// chained GEMMs and the epilogue follow (chain.hpp). A large weight's columns may be divided among
// several blocks, each of which then runs the epilogue on its own columns.
#pragma once

#include "kernels/cpu/chain.hpp"

namespace espalier::kernels {

/// The range of columns that a block computes in each row. `first` is a multiple of the vector
/// width.
struct ColumnWindow : ThreadGroup {
  int first, last;
};

template <int Width, int Lanes, class F>
ES_FN void window(ColumnWindow part, F f) {
  constexpr int kSteps = Width / Lanes;
  const int last = part.last / Lanes;
#pragma GCC unroll 4
  for (int step = part.first / Lanes; step < last; ++step) f(Run<Lanes>{step * Lanes, step});
  if constexpr (Width % Lanes != 0) {
    if (part.last == Width) f(Run<Lanes, Width % Lanes>{kSteps * Lanes, kSteps});
  }
}

template <int Lanes, class F>
ES_FN void open_window(ColumnWindow part, int, F f) {
  open_runs<Lanes>(part.first, part.last, f);
}

/// A block takes `TileRows` rows by `Columns` columns. `DenseGemm` is a `Dense`, and `Columns` is a
/// multiple of its block_n.
template <GemmHooks Statement, class DenseGemm, int TileRows, int Columns, int StagedPitch>
struct Linear {
  using ChainedGemms = typename Statement::ChainedGemms;
  using Terms = typename DenseGemm::Terms;
  static constexpr int kOut = Statement::kOut, kColumnBlocks = (kOut + Columns - 1) / Columns;

  struct Scratch {
    float acc[TileRows][Columns];
    float staged[TileRows][StagedPitch];
    [[no_unique_address]] typename ChainedGemms::Held held;
  };

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void* scratch) {
    Scratch& s = *static_cast<Scratch*>(scratch);
    const Operands operands = Statement::operands(a);
    // Consecutive blocks have the same columns, so their weights are already in cache.
    const i64 tiles = (a.rows + TileRows - 1) / TileRows, first = block % tiles * TileRows;
    const int rows = int(smaller<i64>(a.rows - first, TileRows));
    const int column = kColumnBlocks > 1 ? int(block / tiles) * Columns : 0;
    const ColumnWindow part{{}, column, smaller(column + Columns, kOut)};

    const float* input = s.staged[0];
    if constexpr (Statement::kDirect) {
      input = static_cast<const float*>(operands.input) + first * (Statement::kIn / Terms::kInputs);
    } else {
      for (int r = 0; r < rows; ++r) {
        Statement::prologue(a, first + r, ThreadGroup{}, s.staged[r]);
        Terms::pair_up(s.staged[r], Statement::kIn, s.staged[r]);
      }
    }
    constexpr int kPitch = Statement::kDirect ? Statement::kIn / Terms::kInputs : StagedPitch;
    // With a weight so large that blocks divide it, the time to load the rows is negligible.
    const auto expect = [&](int r) ES_INLINE {
      if constexpr (kColumnBlocks == 1 && requires { Statement::expect(a, r); }) {
        Statement::expect_source(a, first + TileRows + r);
        if (r < ChainedGemms::kRows) Statement::expect(a, first + r);
      }
    };
    DenseGemm::template multiply<kPitch, Columns>(input, rows, operands.weight, s.acc[0], expect,
                                                  part.first, part.last);
    if constexpr (kColumnBlocks > 1) {
      for (int r = 0; r < rows; ++r) Statement::epilogue(a, first + r, part, s.acc[r] - column);
    } else {
      const auto row_at = [&](int r) { return first + r; };
      ChainedGemms::template run_epilogue<Statement>(a, rows, row_at, s.acc, s.held);
    }
  }
};

/// The same where a width is an argument. If `Columns` is 0, a block takes whole rows.
/// `Statement::sizes` has the pitches of its scratch memory.
template <GemmHooks Statement, class DenseGemm, int TileRows, int Columns>
struct OpenLinear {
  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void* scratch) {
    const DenseSizes sizes = Statement::sizes(a);
    const Operands operands = Statement::operands(a);
    float *const acc = static_cast<float*>(scratch), *const staged =
                                                         acc + TileRows * sizes.acc_pitch;
    const i64 tiles = (a.rows + TileRows - 1) / TileRows, first = block % tiles * TileRows;
    const int rows = int(smaller<i64>(a.rows - first, TileRows)),
              column = int(block / tiles) * Columns;
    const ColumnWindow part{
        {}, column, Columns > 0 ? smaller(column + Columns, Statement::out(a)) : Statement::out(a)};

    const float* input = staged;
    if constexpr (Statement::kDirect) {
      input = static_cast<const float*>(operands.input) + first * sizes.in;
    } else {
      for (int r = 0; r < rows; ++r) {
        float* const row = staged + r * sizes.in_pitch;
        Statement::prologue(a, first + r, ThreadGroup{}, row);
        DenseGemm::Terms::pair_up(row, Statement::in(a), row);
      }
    }
    DenseGemm::template multiply<0, Columns>(input, rows, operands.weight, acc, expect_nothing,
                                             part.first, part.last, sizes);
    for (int r = 0; r < rows; ++r)
      Statement::epilogue(a, first + r, part, acc + r * sizes.acc_pitch - column);
  }
};

}  // namespace espalier::kernels

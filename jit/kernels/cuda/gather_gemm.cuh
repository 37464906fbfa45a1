// Sparse convolutions and linear layers on a GPU, as one implicit GEMM. For each position p:
//
//   result[order[p]] = epilogue(Σ over taps t of prologue(source[sources[t][p]]) · weight[t])
//
// A tap is one offset of the convolution's kernel. `sources` is the index map (the rulebook), with
// -1 where a neighbour is absent. Positions are the result's rows in the map's order, which puts
// rows with similar taps together. A linear layer has one tap and no map. `Statement` is generated
// code that supplies the sizes, the pointers, and the ops fused into the prologue and the epilogue.
//
// Tiling. A thread block computes a tile of `kRows` positions by `kBlockN` output columns. An MMA
// atom (gemm/atom.cuh) divides the tile among the warps and keeps the accumulators in registers.
//
// Taps. The block reads its part of the map in rounds of up to 32 taps (gemm/tile.cuh), and skips
// the taps that none of its rows has. The K loop runs over the others. One step of that loop is one
// slice, of block_k input columns, of one tap.
//
// Pipeline. Steps pass through a ring of `Stages` stages in shared memory (gemm/stage.cuh). While
// the atom multiplies the oldest stage, async copies gather the source rows and the weights of
// later steps (gemm/loader.cuh). Absent rows are staged as zeros.
//
// Split-K. When there are too few tiles to fill the GPU, `k_splits` blocks divide each tile's
// steps. The last of them to finish adds up their partial results, in a fixed order.
//
// Epilogue. The accumulators move to shared memory (gemm/accumulators.cuh), so that a group of
// threads can read a whole row, as a norm must. The epilogue then stores the result rows.
#pragma once

#include "kernels/cuda/gemm/accumulators.cuh"
#include "kernels/cuda/gemm/fma_atom.cuh"
#include "kernels/cuda/gemm/half_mma_atom.cuh"
#include "kernels/cuda/gemm/int8_mma_atom.cuh"
#include "kernels/cuda/gemm/loader.cuh"
#include "kernels/cuda/gemm/sparse_mma_atom.cuh"

namespace espalier::kernels {

/// Iterates over the steps of a round: each of the `slices`, for each tap that is present.
struct Cursor {
  /// A bit for each tap that is left.
  u32 taps;
  int slices, slice;

  ES_FN Cursor(u32 present, int count, int step)
      : taps(present), slices(count), slice(step % count) {
#pragma unroll 1
    for (; step >= slices; step -= slices) taps &= taps - 1;
  }

  ES_FN int tap() const { return __ffs(taps) - 1; }
  ES_FN u32 tap_bit() const { return taps & -taps; }
  ES_FN void advance() {
    if (++slice < slices) return;
    slice = 0;
    taps &= taps - 1;
  }
};

/// Each thread takes `PrologueLanes` columns through the prologue, and `EpilogueThreads` threads
/// run the epilogue of each row.
///
/// A grouped convolution is divided into bands of `BandGroups` adjacent groups, and each band is
/// multiplied as one block-diagonal matrix. A pass is the whole K loop for one band. The zeros off
/// the diagonal would turn one group's infinity or NaN into NaNs in the other groups. So a pass
/// that gives a NaN is repeated for each group, with the other groups' inputs set to zero.
template <GemmHooks Statement, class Atom, int Stages, int PrologueLanes, int EpilogueThreads,
          int BandGroups>
struct GatherGemm {
  using Stage = typename Atom::Stage;
  using StepLoader = Loader<Statement, Stage, Atom::kThreads, PrologueLanes>;
  static constexpr int kThreads = Atom::kThreads, kRows = Stage::kRows, kBlockN = Stage::kBlockN;
  static constexpr int kBands = Statement::kBands, kOut = Statement::kOut / kBands;
  /// An epilogue that takes whole rows needs one block to do all the bands, one after another.
  static constexpr int kPasses = Statement::kWholeRows ? kBands : 1;

  static constexpr bool kIntegers = sizeof(typename Stage::Element) == 1;

  using TileTaps = Taps<Statement, kRows>;
  using TileAccumulators = Accumulators<kRows, kPasses == 1 ? kBlockN : Statement::kOut, kThreads>;

  static constexpr GemmLayout kLayout{kRows, kPasses == 1 ? kBlockN : Statement::kOut,
                                      Statement::kTaps, Stages * sizeof(Stage),
                                      kPasses == 1 && BandGroups == 1};

  struct Inputs {
    Stage (&stages)[Stages] = shared_at<Stage[Stages], kLayout.stages>();
    TileTaps& taps = shared_at<TileTaps, kLayout.taps>();
  };
  struct Shared {
    Inputs in;
    TileAccumulators& acc = shared_at<TileAccumulators, kLayout.accumulators>();
    int (&results)[kRows] = shared_at<int[kRows], kLayout.result_rows>();
  };

  /// What a block does in one pass.
  struct Work {
    // The tile's first position, and its band and column tile within that band.
    i64 first;
    int band, tile_n;
    u32 k_split, k_splits;
    /// The only group of the band to compute, or -1 for all of them.
    int group = -1;
  };

  /// Corrects for a quantised source's zero point: subtracts zero point × the weight's column sum,
  /// for each tap that a row has. One correction for all taps would be wrong, because absent rows
  /// are staged as plain zeros, without the zero point.
  template <class Args>
  ES_FN static void subtract_zero_point(const Args& a, const Work& work, int first_tap,
                                        const u32* of_row, Atom& atom) {
    const auto term = [&](int tap, int column) {
      const int within = smaller(first_tap + tap, Statement::kTaps - 1);
      return u32(-Statement::zero(a)) *
             StepLoader::totals(a, within, work.band, work.tile_n)[column];
    };
    if constexpr (Statement::kGathers) {
      atom.add_per_tap(of_row, term);
    } else {
      atom.add_to_all(term);
    }
  }

  /// Zeroes the staged inputs of every group but `group`, unless that is -1.
  ES_FN static void isolate_group(int group, int slice, Stage& stage) {
    constexpr int kGroupIn = Statement::kIn / kBands / BandGroups;
    if (group < 0) return;
    const int first = group * kGroupIn - slice * Stage::kBlockK;
    stage.template keep_columns<kThreads>(first, first + kGroupIn);
    __syncthreads();
  }

  /// Runs the pipelined K loop for the round of taps that starts at `first_tap`. With split-K, this
  /// block takes only its own range of the round's steps.
  template <class Args>
  ES_FN static void add_round(const Args& a, const Work& work, int first_tap, Inputs& in,
                              Atom& atom) {
    // No stage is in use before the loop's first barrier, so stage 0 can hold each row's tap mask.
    u32* const of_row = kIntegers ? reinterpret_cast<u32*>(in.stages[0].rows) : nullptr;
    const u32 present = in.taps.find(a, work.first, first_tap, of_row);
    if (Statement::kGathers) atom.expect(in.taps.of_fragment);
    if constexpr (kIntegers) {
      if (Statement::kShifted && work.k_split == 0)
        subtract_zero_point(a, work, first_tap, of_row, atom);
    }
    const u32 all = __popc(present) * StepLoader::slices(a);
    const int first = u64(all) * work.k_split / work.k_splits;
    const int steps = int(u64(all) * (work.k_split + 1) / work.k_splits) - first;

    // The first `Stages` - 1 iterations only load. Each later one refills the stage that the
    // previous iteration multiplied. Every iteration commits a group of copies, even an empty one,
    // so the wait always completes this thread's copies for `step`. The barrier then makes all
    // threads' copies visible, and ensures that no warp still reads the stage to be refilled.
    const StepLoader loader(a, work.band, work.tile_n, first_tap);
    Cursor loading(present, StepLoader::slices(a), first), adding = loading;
    // The stage that is loaded next. The one after it is the oldest, and is multiplied next.
    int slot = 0;
#pragma unroll 1
    for (int step = 1 - Stages; step < steps; ++step) {
      wait_group<Stages - 2>();
      __syncthreads();
      typename StepLoader::StepCopies copies;
      const bool loads = step + Stages - 1 < steps;
      if (loads) {
        const int tap = loading.tap();
        loader.start(a, tap, loading.slice, in.taps.sources[tap], in.stages[slot], copies);
        loading.advance();
      }
      commit_group();
      slot = slot + 1 < Stages ? slot + 1 : 0;
      if (step >= 0) {
        if constexpr (BandGroups > 1) isolate_group(work.group, adding.slice, in.stages[slot]);
        atom.multiply(in.stages[slot], Statement::kGathers ? adding.tap_bit() : 1);
        adding.advance();
      }
      // What could not be copied asynchronously is in registers, and is stored only now.
      if (loads) copies.commit();
    }
    __syncthreads();
  }

  /// Runs one pass and writes its accumulators to `to`: all the columns, or only those of
  /// `work.group`. If the band has several groups, returns whether this thread holds a NaN.
  template <class Args>
  ES_FN static bool run_pass(const Args& a, const Work& work, int pass, Inputs& in,
                             TileAccumulators& to) {
    Atom atom;
#pragma unroll 1
    for (int tap = 0; tap < Statement::kTaps; tap += TileTaps::kRound) {
      add_round(a, work, tap, in, atom);
    }
    bool has_nan = false;
    atom.for_each([&](u32 row, int column, typename Atom::Piece acc) {
      if (kPasses > 1 && column >= kOut) return;
      if (BandGroups == 1 || work.group < 0) put(to.row(row), pass * kOut + column, acc);
      ES_UNROLL
      for (int i = 0; BandGroups > 1 && i < lanes_of<typename Atom::Piece>; ++i) {
        has_nan |= acc.lanes[i] != acc.lanes[i];
        if ((work.tile_n * kBlockN + column + i) / (kOut / BandGroups) == work.group)
          *to.row(row).at(pass * kOut + column + i) = acc.lanes[i];
      }
    });
    return has_nan;
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared shared;
    const SplitK split_k = Statement::split_k(a);
    const u32 k_splits = split_k.k_splits, tile = blockIdx.x / k_splits;
    const u32 tiles_n = StepLoader::tiles_n(a), blocks_across = kBands / kPasses * tiles_n;
    Work work{i64(tile / blocks_across) * kRows, int(tile % blocks_across / tiles_n),
              int(tile % tiles_n), blockIdx.x % k_splits, k_splits};
    const int out = Statement::out(a) / kBands,
              first_column = work.band * out + work.tile_n * kBlockN;
    const int last_column = smaller(first_column + kBlockN * kPasses, (work.band + kPasses) * out);
    const int rows = list_results<Statement>(a, work.first, shared.results);

#pragma unroll 1
    for (int pass = 0; pass < kPasses; ++pass, ++work.band) {
      if constexpr (BandGroups == 1) {
        run_pass(a, work, pass, shared.in, shared.acc);
      } else {
#pragma unroll 1
        for (work.group = -1; work.group < BandGroups; ++work.group) {
          const bool has_nan = run_pass(a, work, pass, shared.in, shared.acc);
          if (work.group < 0 && !__syncthreads_or(has_nan)) break;
        }
      }
    }
    __syncthreads();
    if (k_splits > 1 && !shared.acc.template merge<kIntegers>(split_k, tile, work.k_split, rows))
      return;
    shared.acc.template run_epilogue<Statement>(
        a, shared.results, rows, ThreadGroup<EpilogueThreads>{first_column, last_column});
  }
};

}  // namespace espalier::kernels

// Convolution and linear layers on a GPU: an implicit GEMM.
//
// A block computes a tile of positions by a panel of columns. A step is one slice of the source's
// columns for one tap that the tile has. Steps pass through a ring of stages in shared memory, so
// that the later ones load while the engine multiplies the earliest. See docs/kernels.md.
#pragma once

#include "kernels/cuda/gemm/accumulators.cuh"
#include "kernels/cuda/gemm/fma_atom.cuh"
#include "kernels/cuda/gemm/half_mma_atom.cuh"
#include "kernels/cuda/gemm/int8_mma_atom.cuh"
#include "kernels/cuda/gemm/loader.cuh"
#include "kernels/cuda/gemm/sparse_mma_atom.cuh"

namespace espalier::kernels {

/// Walks the steps of a round.
template <int Slices>
struct Cursor {
  /// A bit for each tap that is left.
  u32 taps;
  int slice;

  ES_FN Cursor(u32 present, int step) : taps(present), slice(step % Slices) {
#pragma unroll 1
    for (; step >= Slices; step -= Slices) taps &= taps - 1;
  }

  ES_FN int tap() const { return __ffs(taps) - 1; }
  ES_FN u32 tap_bit() const { return taps & -taps; }
  ES_FN void advance() {
    if (++slice < Slices) return;
    slice = 0;
    taps &= taps - 1;
  }
};

/// A prologue takes `PrologueLanes` columns to a thread, and an epilogue has `EpilogueThreads`
/// threads for each row. The launch gives `Bytes` of shared memory.
///
/// A band's `BandGroups` groups are multiplied as one block-diagonal matrix. Its zeros turn one
/// group's infinity or NaN into NaNs in the others, so a pass that gives a NaN runs again for each
/// group, with zeros for the other groups' inputs.
template <class Statement, class Atom, int Stages, int PrologueLanes, int EpilogueThreads,
          int Bytes, int BandGroups>
struct GatherGemm {
  using Stage = typename Atom::Stage;
  using StepLoader = Loader<Statement, Stage, Atom::kThreads, PrologueLanes>;
  static constexpr int kThreads = Atom::kThreads, kRows = Stage::kRows, kBlockN = Stage::kBlockN;
  static constexpr int kBands = Statement::kBands, kOut = Statement::kOut / kBands;
  static constexpr int kSlices = StepLoader::kSlices, kTilesN = StepLoader::kTilesN;
  /// An epilogue that takes whole rows needs one block to do all the bands, one after another.
  static constexpr int kPasses = Statement::kWholeRows ? kBands : 1;

  static constexpr bool kIntegers = sizeof(typename Stage::Element) == 1;

  using TileTaps = Taps<Statement, kRows>;
  using TileAccumulators = Accumulators<kRows, kPasses == 1 ? kBlockN : Statement::kOut, kThreads>;

  struct Inputs {
    Stage stages[Stages];
    TileTaps taps;
  };

  /// After a single pass the sums can take the inputs' place.
  template <bool Overlaid, class = void>
  struct Shared {
    union {
      Inputs in;
      TileAccumulators acc;
    };
    int results[kRows];
  };
  template <class Unused>
  struct Shared<false, Unused> {
    Inputs in;
    TileAccumulators acc;
    int results[kRows];
  };

  /// What a block does in one pass.
  struct Work {
    i64 first;
    int band, block_n;
    u32 k_split, k_splits;
    /// The band's one group that it takes, or -1 for all.
    int group = -1;
  };

  /// Absent rows are staged as zeros, so the source's zero point cannot be taken from the weight's
  /// sum over all taps. Each row loses what it adds at the taps that the row has.
  template <class Args>
  ES_FN static void take_zero_away(const Args& a, const Work& work, int first_tap,
                                   const u32* of_row, Atom& atom) {
    const auto term = [&](int tap, int column) {
      const int within = smaller(first_tap + tap, Statement::kTaps - 1);
      return u32(-Statement::zero(a)) *
             StepLoader::totals(a, within, work.band, work.block_n)[column];
    };
    if constexpr (Statement::kGathers) {
      atom.add_per_tap(of_row, term);
    } else {
      atom.add_to_all(term);
    }
  }

  ES_FN static void isolate_group(int group, int slice, Stage& stage) {
    constexpr int kGroupIn = Statement::kIn / kBands / BandGroups;
    if (group < 0) return;
    const int first = group * kGroupIn - slice * Stage::kBlockK;
    stage.template keep_columns<kThreads>(first, first + kGroupIn);
    __syncthreads();
  }

  /// Adds this block's share of the round of taps that starts at `first_tap`.
  template <class Args>
  ES_FN static void add_round(const Args& a, const Work& work, int first_tap, Inputs& in,
                              Atom& atom) {
    // No stage is in use before the loop's first barrier, so one can hold each row's taps.
    u32* const of_row = kIntegers ? reinterpret_cast<u32*>(in.stages[0].rows) : nullptr;
    const u32 present = in.taps.find(a, work.first, first_tap, of_row);
    if (Statement::kGathers) atom.expect(in.taps.of_fragment);
    if constexpr (kIntegers) {
      if (Statement::kShifted && work.k_split == 0)
        take_zero_away(a, work, first_tap, of_row, atom);
    }
    const u32 all = __popc(present) * kSlices;
    const int first = u64(all) * work.k_split / work.k_splits;
    const int steps = int(u64(all) * (work.k_split + 1) / work.k_splits) - first;

    // The first turns only load. Each turn fills the stage that the turn before it multiplied.
    const StepLoader loader(a, work.band, work.block_n, first_tap);
    Cursor<kSlices> loading(present, first), adding = loading;
    int filled = 0;
#pragma unroll 1
    for (int step = 1 - Stages; step < steps; ++step) {
      wait_group<Stages - 2>();
      __syncthreads();
      typename StepLoader::StepCopies copies;
      const bool loads = step + Stages - 1 < steps;
      if (loads) {
        const int tap = loading.tap();
        loader.start(a, tap, loading.slice, in.taps.sources[tap], in.stages[filled], copies);
        loading.advance();
      }
      commit_group();
      filled = filled + 1 < Stages ? filled + 1 : 0;
      if (step >= 0) {
        if constexpr (BandGroups > 1) isolate_group(work.group, adding.slice, in.stages[filled]);
        atom.multiply(in.stages[filled], Statement::kGathers ? adding.tap_bit() : 1);
        adding.advance();
      }
      if (loads) copies.commit();
    }
    __syncthreads();
  }

  /// Leaves the pass's sums in `to`, or those of its one group. Tells whether this thread has a
  /// NaN.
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
        if ((work.block_n * kBlockN + column + i) / (kOut / BandGroups) == work.group)
          *to.row(row).at(pass * kOut + column + i) = acc.lanes[i];
      }
    });
    return has_nan;
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    auto& shared = shared_as<Shared<kPasses == 1 && BandGroups == 1>, Bytes>();
    const SplitK split_k = Statement::split_k(a);
    const u32 k_splits = split_k.k_splits, tile = blockIdx.x / k_splits;
    constexpr u32 kBlocksAcross = kBands / kPasses * kTilesN;
    Work work{i64(tile / kBlocksAcross) * kRows, int(tile % kBlocksAcross / kTilesN),
              int(tile % kTilesN), blockIdx.x % k_splits, k_splits};
    const int first_column = work.band * kOut + work.block_n * kBlockN;
    const int last_column = smaller(first_column + kBlockN * kPasses, (work.band + kPasses) * kOut);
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

// Sparse convolutions and linear layers on sm_90, with wgmma. It computes what cuda/gather_gemm.cuh
// does, with the same hooks, map and packed weight, and that file explains the terms.
//
// Blocks are persistent. Tiles differ in length, and the map puts the shortest last, so a block's
// producer (sm90/ring.cuh) claims the next tile from a counter whenever it has finished one. A
// tile's result does not depend on which block takes it.
//
// The producer reads a tile's part of the map, and fills one stage for each slice of each tap that
// is present. The copy engine cannot gather rows, so threads copy them by `cp.async`, or compute
// them with the prologue. The copy engine brings the weights, which are packed as wgmma reads them.
//
// The consumers take the tiles in turn. While one multiplies, the other runs its tile's epilogue.
// A tile has one or two MMA atoms of 64 rows, and an atom skips the taps that none of its rows has.
#pragma once

#include "kernels/cuda/gemm/accumulators.cuh"
#include "kernels/cuda/gemm/loader.cuh"
#include "kernels/cuda/sm90/ring.cuh"
#include "kernels/cuda/sm90/wgmma.cuh"

namespace espalier::kernels {

template <GemmHooks Statement, class Stage, int Stages, int PrologueLanes, int EpilogueThreads>
struct Sm90GatherGemm {
  using T = typename Stage::Element;
  using StepLoader = Loader<Statement, Stage, kWarpgroupThreads, PrologueLanes>;
  using TileTaps = Taps<Statement, Stage::kRows>;
  using Place = RingPlace<Stages>;
  using Budget = Registers<Statement::kDirect ? 72 : 104>;
  static constexpr int kThreads = 3 * kWarpgroupThreads, kRows = Stage::kRows,
                       kBlockN = Stage::kBlockN;
  static constexpr int kAtoms = kRows / kWgmmaRows, kBatch = epilogue_batch(kBlockN);
  static constexpr Sm90GemmLayout kLayout{kRows, kBlockN, Statement::kTaps, Stages, sizeof(Stage)};

  /// A stage's note has a bit for each 64 rows that have its tap, and `kLast` if it ends its tile.
  /// The bits above those count the tile.
  static constexpr u32 kLast = 1 << kAtoms, kTileUnit = 2 * kLast;

  using Results = Accumulators<kBatch, kBlockN, 32>;
  struct Shared {
    Stage (&stages)[Stages] = shared_at<Stage[Stages], kLayout.stages>();
    Results (&results)[kConsumerWarps] = shared_at<Results[kConsumerWarps], kLayout.results>();
    TileTaps& taps = shared_at<TileTaps, kLayout.taps>();
    Ring<Stages>& ring = shared_at<Ring<Stages>, kLayout.ring>();
    /// Where each consumer's last tile ended, which is where the other's next begins.
    Place (&ends)[2] = shared_at<Place[2], kLayout.ends>();
    u32& claimed = shared_at<u32, kLayout.claimed>();
  };

  struct Tile {
    i64 first;
    int tile_n;
  };

  /// Tiles that run at the same time form a patch eight high, so that they share both their rows
  /// and their weights in L2.
  ES_FN static Tile tile_at(u32 index, u32 tiles_m, u32 tiles_n) {
    if (tiles_n == 1) return {i64(index) * kRows, 0};
    constexpr u32 kPatch = 8;
    const u32 top = index / (kPatch * tiles_n) * kPatch, within = index % (kPatch * tiles_n);
    const u32 height = smaller(kPatch, tiles_m - top);
    return {i64(top + within % height) * kRows, int(within / height)};
  }

  /// Fills the stages for one round of a tile's taps.
  template <class Args>
  ES_FN static void produce_round(const Args& a, Tile tile, u32 index, int first_tap,
                                  Shared& shared, Place& at) {
    // The threads may still be reading the last round's map.
    if (first_tap > 0) ProducerBarrier()();
    u32 taps = shared.taps.find(a, tile.first, first_tap, nullptr, ProducerBarrier());
    u32 of_atom[kAtoms] = {};
    ES_UNROLL
    for (int i = 0; i < kRows / kFragmentRows; ++i)
      of_atom[i * kFragmentRows / kWgmmaRows] |= shared.taps.of_fragment[i];
    const bool last_round = first_tap + TileTaps::kRound >= Statement::kTaps;
    // Some stage must end the tile, even if no row has a tap.
    if (last_round && taps == 0) taps = 1;

    const StepLoader loader(a, 0, tile.tile_n, first_tap);
#pragma unroll 1
    for (; taps != 0; taps &= taps - 1) {
      const int tap = __ffs(taps) - 1;
      u32 note = index * kTileUnit;
      ES_UNROLL
      for (int m = 0; m < kAtoms; ++m) note |= (of_atom[m] >> tap & 1) << m;
#pragma unroll 1
      for (int slice = 0; slice < StepLoader::slices(a); ++slice, at = at.next()) {
        Stage& stage = shared.stages[at.stage];
        shared.ring.await_empty(at);
        if (threadIdx.x == 0) {
          const bool ends = last_round && taps == 1u << tap && slice == StepLoader::slices(a) - 1;
          shared.ring.announce(at, ends ? note | kLast : note, sizeof stage.weights);
          shared.ring.copy_in_bulk(at, stage.weights, loader.weights(tap, slice),
                                   sizeof stage.weights);
        }
        loader.start_rows(a, slice, shared.taps.sources[tap], stage);
        shared.ring.template fill<Statement::kDirect>(at);
      }
    }
  }

  /// Fills the stages of the block's tiles, and then an empty one whose note names no tile.
  template <class Args>
  ES_FN static void produce(const Args& a, u32 tiles_m, Shared& shared) {
    const u32 tiles = tiles_m * StepLoader::tiles_n(a);
    Place at;
#pragma unroll 1
    for (u32 index = blockIdx.x; index < tiles; index = shared.claimed) {
#pragma unroll 1
      for (int tap = 0; tap < Statement::kTaps; tap += TileTaps::kRound)
        produce_round(a, tile_at(index, tiles_m, StepLoader::tiles_n(a)), index, tap, shared, at);
      // There is one claim after each tile, so the last one wraps the counter to zero.
      if (threadIdx.x == 0) shared.claimed = gridDim.x + atomicInc(Statement::claims(a), tiles - 1);
      ProducerBarrier()();
    }
    shared.ring.await_empty(at);
    if (threadIdx.x == 0) shared.ring.announce(at, tiles * kTileUnit);
    shared.ring.template fill<Statement::kDirect>(at);
    await_own_copies();
  }

  /// Issues one stage's products, for the atoms from `First` up to `Last`.
  template <int First, int Last>
  ES_FN static void multiply(const Stage& stage, float (&acc)[kAtoms][kBlockN / 8][4]) {
    constexpr int kRowBytes = Stage::kBlockK * sizeof(T), kChunk = sizeof(Chunk);
    const Descriptor rows(stage.rows, kRowBytes, kChunk, 8 * kRowBytes);
    const Descriptor weights(stage.weights, kChunk, kBlockN * kChunk, 8 * kChunk);
    begin_products();
    ES_UNROLL
    for (int chunk = 0; chunk < Stage::kChunks; chunk += 2) {
      ES_UNROLL
      for (int m = First; m < Last; ++m) {
        wgmma<T>(acc[m], rows.moved(m * kWgmmaRows * kRowBytes + chunk * kChunk),
                 weights.moved(chunk * kBlockN * kChunk));
      }
    }
    commit_products();
  }

  /// Passes a warp's rows through shared memory to the epilogue, `kBatch` at a time. Lane l has the
  /// `result` row of the warp's row l, or -1.
  template <class Args>
  ES_FN static void finish(const Args& a, Tile tile, int result, Results& results,
                           const float (&acc)[kAtoms][kBlockN / 8][4]) {
    const ThreadGroup<EpilogueThreads> group{tile.tile_n * kBlockN, (tile.tile_n + 1) * kBlockN};
    const int own_row = lane_number() / 4;
    // This loop is not unrolled, so that the epilogue is compiled once. Registers cannot be indexed
    // at run time, so the unrolled loop within selects them by comparing with `top`.
#pragma unroll 1
    for (int top = 0; top < kAtoms * kFragmentRows; top += kBatch) {
      ES_UNROLL
      for (int i = 0; i < 2 * kAtoms; ++i) {
        if (8 * i + (kBatch < 8 ? own_row / kBatch * kBatch : 0) != top) continue;
        ES_UNROLL
        for (int n = 0; n < kBlockN / 8; ++n) {
          const float* pair = acc[i / 2][n] + i % 2 * 2;
          put(results.row(own_row % kBatch), 8 * n + lane_number() % 4 * 2,
              Vec<float, 2>{pair[0], pair[1]});
        }
      }
      __syncwarp();
#pragma unroll 1
      for (int first = 0; first < kBatch; first += 32 / EpilogueThreads) {
        const int r = first + lane_number() / EpilogueThreads;
        const int row = __shfl_sync(~0u, result, top + r);
        if (r < kBatch && row >= 0) Statement::epilogue(a, row, group, results.row(r, group.first));
      }
      __syncwarp();
    }
  }

  template <class Args>
  ES_FN static void consume(const Args& a, u32 tiles_m, u32 consumer, Shared& shared) {
    const Turn turn{consumer};
    const u32 tiles = tiles_m * StepLoader::tiles_n(a), warp = threadIdx.x / 32 - 4;
    const auto pass_on = [&](Place end) {
      if (threadIdx.x % kWarpgroupThreads == 0) shared.ends[consumer] = end;
      turn.pass();
    };
#pragma unroll 1
    for (bool starts = consumer == 0;; starts = false) {
      float acc[kAtoms][kBlockN / 8][4] = {};
      ES_UNROLL
      for (auto& atom : acc) hold(atom);

      Place at, before;
      if (!starts) {
        turn.await();
        at = shared.ends[1 - consumer];
      }
      // The consumer that meets the empty stage tells the other, with a place outside the ring.
      if (at.stage == Stages) return;
      shared.ring.await_full(at);
      const u32 index = shared.ring.note(at) / kTileUnit;
      if (index == tiles) return pass_on({Stages});
      const Tile tile = tile_at(index, tiles_m, StepLoader::tiles_n(a));
      const i64 position = tile.first + lane_number() / kFragmentRows * kWgmmaRows +
                           warp % 4 * kFragmentRows + lane_number() % kFragmentRows;
      const int result = position < a.rows ? row_at<Statement>(a, position) : -1;

      // One stage's products stay in flight while the next stage's are issued.
      u32 note = 0;
#pragma unroll 1
      for (int step = 0; (note & kLast) == 0; ++step) {
        shared.ring.await_full(at);
        note = Statement::kGathers ? shared.ring.note(at)
                                   : kLast - 1 + (step == StepLoader::slices(a) - 1 ? kLast : 0);
        // Each case is a whole group. ptxas would add a fence to one that might be empty.
        const Stage& stage = shared.stages[at.stage];
        if (kAtoms == 1 || note % kLast == 3) {
          multiply<0, kAtoms>(stage, acc);
        } else if (note % kLast == 1) {
          multiply<0, 1>(stage, acc);
        } else {
          multiply<kAtoms - 1, kAtoms>(stage, acc);
        }
        await_products<1>();
        if (step > 0) shared.ring.release(before);
        before = at;
        at = at.next();
      }
      pass_on(at);
      await_products<0>();
      ES_UNROLL
      for (auto& atom : acc) hold(atom);
      shared.ring.release(before);
      finish(a, tile, result, shared.results[warp], acc);
    }
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared shared;
    shared.ring.init(kConsumerWarps / 2);
    __syncthreads();
    const u32 tiles_m = u32((a.rows + kRows - 1) / kRows), warpgroup = warpgroup_number();
    if (warpgroup == 0) {
      Budget::as_producer();
      produce(a, tiles_m, shared);
    } else {
      Budget::as_consumer();
      consume(a, tiles_m, warpgroup - 1, shared);
    }
  }
};

}  // namespace espalier::kernels

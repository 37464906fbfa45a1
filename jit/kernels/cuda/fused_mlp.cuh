// Two linear layers in one kernel, on tensor cores, with the hidden layer in registers:
//
//   result = epilogue(activate(prologue(source) · up) · down)
//
// Each warp loads its rows of the source into registers once. It then loops over the hidden layer
// in slabs of 32 columns: it multiplies its rows by the slab of `up`, applies the activation, and
// multiplies that by the slab of `down` into the result's accumulators. The weights are
// double-buffered in shared memory by async copies, so this kernel needs sm_80 or later.
//
// Of each 32 columns of a row, a thread holds a run of 8 adjacent ones, which is how the generated
// hooks divide a row among a group of four threads. `mma` expects another order, but a dot product
// allows any order of its inputs if the weights use the same one. So no shuffle is needed.
#pragma once

#include "kernels/cuda/gemm/accumulators.cuh"
#include "kernels/cuda/gemm/half_mma_atom.cuh"
#include "kernels/cuda/gemm/loader.cuh"

namespace espalier::kernels {

constexpr int kRun = 8;

/// A prologue's sink that keeps a thread's runs of one row in registers.
template <class T>
struct OwnRuns {
  Vec<T, kRun>* runs;
};

template <class T, class X>
ES_FN void stage(OwnRuns<T> to, Run<kRun> run, const X& value) {
  stage(Narrowed<T, kRun>{to.runs[run.step], true}, run, value);
}

/// A thread's accumulators in one row of a slab.
struct OwnAccumulators {
  Vec<float, kRun> run;
};

ES_FN Vec<float, kRun> load(const OwnAccumulators& acc, Run<kRun>) { return acc.run; }

/// A block has `Rows` rows, and each warp `Fragments` times 16 of them. `EpilogueThreads` threads
/// run the epilogue of each row.
template <FusedMlpHooks Statement, class T, int Rows, int Fragments, int EpilogueThreads>
struct FusedMlp {
  static constexpr int kThreads = Rows / (Fragments * kFragmentRows) * 32;
  static constexpr int kHidden = Statement::kHidden, kOut = Statement::kOut;
  static constexpr int kSteps = pieces(Statement::kIn, kSlab), kSlabs = pieces(kHidden, kSlab);
  static constexpr int kUpChunks = kSteps * 4 * 32, kDownChunks = kOut / 8 * 32;
  /// A thread has part of two rows in each fragment.
  static constexpr int kOwnRows = 2 * Fragments;

  /// A slab's weights, in tiles of 32 inputs by 8 outputs. Each lane reads one chunk of each tile.
  struct Slab {
    Chunk up[kUpChunks], down[kDownChunks];
  };

  using TileAccumulators = Accumulators<Rows, kOut, kThreads>;
  static constexpr FusedMlpLayout kLayout{Rows, Statement::kIn, kOut};

  struct Shared {
    Slab (&slabs)[2] = shared_at<Slab[2], kLayout.slabs>();
    TileAccumulators& acc = shared_at<TileAccumulators, kLayout.accumulators>();
    int (&results)[Rows] = shared_at<int[Rows], kLayout.result_rows>();
  };

  ES_FN static u32 own_row(int i) {
    return threadIdx.x / 32 * (8 * kOwnRows) + 8 * i + lane_number() / 4;
  }

  /// Starts the async copies of a slab's weights. `mma` gives a thread two adjacent outputs of each
  /// tile, so the outputs of `up` are permuted among its four tiles to give it one run of 8.
  template <class Args>
  ES_FN static void fetch(const Args& a, int slab, Slab& to) {
    const u32 inputs = threadIdx.x % 4, output = lane_number() / 4, warp = threadIdx.x / 32;
    const Chunk* up = static_cast<const Chunk*>(Statement::up(a)) + slab * kUpChunks;
    const Chunk* down = static_cast<const Chunk*>(Statement::down(a)) + slab * kDownChunks;
    up += (warp / 4 * 4 + inputs) * kSlab + output / 2 * kRun + warp % 4 * 2 + output % 2;
    down += inputs * kOut + warp * 8 + output;
    static_assert(kThreads % 128 == 0);
    AsyncCopies<kUpChunks + kDownChunks, kThreads> copies;
    deal<kUpChunks, kThreads>([&](int turn, int first) {
      copies.start(turn, shared_address(to.up + threadIdx.x + first), up + first);
    });
    deal<kDownChunks, kThreads>([&](int turn, int first) {
      copies.start(turn, shared_address(to.down + threadIdx.x + first), down + first / 4);
    });
    commit_group();
  }

  /// Accumulates 32 columns of the warp's rows times `Tiles` tiles of weights. `run(i)` returns
  /// this thread's 8 columns of its row i.
  template <int Tiles, class RunOf>
  ES_FN static void multiply(float (&acc)[Fragments][Tiles][4], RunOf run, const Chunk* tiles) {
    ES_UNROLL
    for (int n = 0; n < Tiles; ++n) {
      const Chunk b = tiles[n * 32 + lane_number()];
      ES_UNROLL
      for (int i = 0; i < 2 * Fragments; ++i) {
        const int m = i % Fragments, k = i / Fragments * 2;
        const Chunk upper = bit_cast<Chunk>(run(2 * m)), lower = bit_cast<Chunk>(run(2 * m + 1));
        const u32 a[]{upper.lanes[k], lower.lanes[k], upper.lanes[k + 1], lower.lanes[k + 1]};
        mma<T>(acc[m][n], a, b.lanes + k);
      }
    }
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared shared;
    const i64 first = i64(blockIdx.x) * Rows;
    const int rows = list_results<Statement>(a, first, shared.results);
    // Rows past the end repeat the last row, and their results are not stored.
    const auto row = [&](int i) { return first + smaller<int>(own_row(i), rows - 1); };
    fetch(a, 0, shared.slabs[0]);

    Vec<T, kRun> source[kOwnRows][kSteps] = {};
    ES_UNROLL
    for (int i = 0; i < kOwnRows; ++i)
      Statement::prologue(a, row(i), ThreadGroup<4>{}, OwnRuns<T>{source[i]});

    float acc[Fragments][kOut / 8][4] = {};
#pragma unroll 1
    for (int slab = 0; slab < kSlabs; ++slab) {
      wait_group<0>();
      __syncthreads();
      if (slab + 1 < kSlabs) fetch(a, slab + 1, shared.slabs[(slab + 1) % 2]);
      const Slab& weights = shared.slabs[slab % 2];

      float inner[Fragments][4][4] = {};
      ES_UNROLL
      for (int step = 0; step < kSteps; ++step) {
        multiply(
            inner, [&](int i) { return source[i][step]; }, weights.up + step * 4 * 32);
      }
      const int column = slab * kSlab + ThreadGroup<4>::rank() * kRun;
      Vec<T, kRun> hidden[kOwnRows];
      ES_UNROLL
      for (int i = 0; i < kOwnRows; ++i) {
        const auto sum = [&](int c) { return inner[i / 2][c / 2][i % 2 * 2 + c % 2]; };
        Statement::activate(a, row(i), PrologueGroup<4>{{}, column},
                            OwnAccumulators{generate<kRun>(sum)},
                            Narrowed<T, kRun>{hidden[i], kHidden % kSlab == 0 || column < kHidden});
      }
      multiply(
          acc, [&](int i) { return hidden[i]; }, weights.down);
    }

    __syncthreads();
    ES_UNROLL
    for (int i = 0; i < kOwnRows; ++i) {
      ES_UNROLL
      for (int n = 0; n < kOut / 8; ++n) {
        const float* pair = acc[i / 2][n] + i % 2 * 2;
        put(shared.acc.row(own_row(i)), 8 * n + threadIdx.x % 4 * 2,
            Vec<float, 2>{pair[0], pair[1]});
      }
    }
    __syncthreads();
    shared.acc.template run_epilogue<Statement>(a, shared.results, rows,
                                                ThreadGroup<EpilogueThreads>{0, kOut});
  }
};

}  // namespace espalier::kernels

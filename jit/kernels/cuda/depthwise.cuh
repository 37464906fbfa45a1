// Depthwise convolution on a GPU. Each column has its own weight for each tap (kernel offset), so
// there is no matrix product, and the operands do not pass through shared memory.
//
// A block reads its tile of the index map as cuda/gather_gemm.cuh does, up to 32 taps at a time.
// For each tap that the tile has, a thread runs the prologue on its columns of the source rows, and
// multiplies the values straight into accumulators in registers. Between rounds of taps, and for
// the epilogue, the accumulators are kept in shared memory.
#pragma once

#include "kernels/cuda/gemm/accumulators.cuh"

namespace espalier::kernels {

/// A prologue's sink that adds value × weight to the accumulators, unless the source row is absent.
template <int Lanes>
struct Weighted {
  Vec<float, Lanes>& acc;
  const Vec<float, Lanes>& weights;
  bool present;
};

template <int Lanes, class X>
ES_FN void stage(Weighted<Lanes> to, Run<Lanes>, const X& value) {
  ES_UNROLL
  for (int i = 0; i < Lanes; ++i) {
    float& sum = to.acc.lanes[i];
    sum = to.present ? fma(float(lane(value, i)), to.weights.lanes[i], sum) : sum;
  }
}

/// A block takes `Rows` positions by `BlockN` columns. Each group of `GroupSize` threads takes
/// `OwnRows` of those rows together, so that their loads overlap and one load of weights serves
/// all.
template <GemmHooks Statement, int Rows, int BlockN, int OwnRows, int Lanes, int GroupSize>
struct Depthwise {
  static constexpr int kThreadGroups = Rows / OwnRows, kThreads = kThreadGroups * GroupSize;
  static constexpr int kWidth = Statement::kOut, kTilesN = pieces(kWidth, BlockN);

  using TileTaps = Taps<Statement, Rows>;

  using TileAccumulators = Accumulators<Rows, BlockN, kThreads>;
  static constexpr DepthwiseLayout kLayout{Rows, BlockN, Statement::kTaps};

  struct Shared {
    TileAccumulators& acc = shared_at<TileAccumulators, kLayout.accumulators>();
    TileTaps& taps = shared_at<TileTaps, kLayout.taps>();
    int (&results)[Rows] = shared_at<int[Rows], kLayout.result_rows>();
  };

  /// Adds the `present` taps of a round to this thread's run at `column`, in each of its rows.
  template <class Args>
  ES_FN static void add_run(const Args& a, int first_tap, u32 present, int first, int column,
                            Shared& shared) {
    const u32 first_row = threadIdx.x / GroupSize;
    const auto acc_row = [&](int i) {
      return shared.acc.row(first_row + i * kThreadGroups, first);
    };
    Vec<float, Lanes> acc[OwnRows];
    ES_UNROLL
    for (int i = 0; i < OwnRows; ++i) {
      acc[i] = load_if(first_tap > 0, acc_row(i), Run<Lanes>{column});
    }
#pragma unroll 1
    for (; present != 0; present &= present - 1) {
      const int tap = __ffs(present) - 1;
      const float* packed = static_cast<const float*>(Statement::operands(a).weight);
      const auto weights =
          load(packed + i64(first_tap + tap) * kTilesN * BlockN, Run<Lanes>{column});
      ES_UNROLL
      for (int i = 0; i < OwnRows; ++i) {
        const int source = shared.taps.sources[tap][first_row + i * kThreadGroups];
        run_prologue<Statement, GroupSize>(a, source, column,
                                           Weighted<Lanes>{acc[i], weights, source >= 0});
      }
    }
    ES_UNROLL
    for (int i = 0; i < OwnRows; ++i) put(acc_row(i), column, acc[i]);
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared shared;
    const i64 first = i64(blockIdx.x / kTilesN) * Rows;
    const int first_column = blockIdx.x % kTilesN * BlockN;
    const ThreadGroup<GroupSize> thread_group{first_column, first_column + BlockN};
    const int rows = list_results<Statement>(a, first, shared.results);
#pragma unroll 1
    for (int tap = 0; tap < Statement::kTaps; tap += TileTaps::kRound) {
      const u32 present = shared.taps.find(a, first, tap);
#pragma unroll 1
      for (int at = thread_group.first; at < smaller(thread_group.last, kWidth);
           at += GroupSize * Lanes) {
        add_run(a, tap, present, thread_group.first, at + thread_group.rank() * Lanes, shared);
      }
      __syncthreads();
    }
    shared.acc.template run_epilogue<Statement>(a, shared.results, rows, thread_group);
  }
};

}  // namespace espalier::kernels

// A tile's sums in shared memory, on their way from the threads that made them to an epilogue that
// sees whole rows. Those of integers travel as the bits of floats.
#pragma once

#include "kernels/cuda/gemm/tile.cuh"

namespace espalier::kernels {

/// A row of sums, whose first is that of column `first`.
struct AccumulatorRow {
  Quad* quads;
  u32 row;
  int first;

  /// The swizzle keeps each of these in different banks: two quads from each of four rows and four
  /// from each of two, as engines write them, and every other quad, as runs of eight read them.
  ES_FN float* at(int column) const {
    const u32 offset = column - first, quad = offset / 4;
    return quads[quad ^ (row % 2 * 5 | (row & 2)) ^ (quad / 8 % 2)].lanes + offset % 4;
  }
};

ES_FN float load(AccumulatorRow acc, int column) { return *acc.at(column); }

template <int Lanes>
ES_FN Vec<float, Lanes> load(AccumulatorRow acc, Run<Lanes> run) {
  using Piece = Vec<float, smaller(Lanes, 4)>;
  Vec<Piece, pieces(Lanes, 4)> all;
  ES_UNROLL
  for (int i = 0; i < Lanes; i += 4) {
    all.lanes[i / 4] = *reinterpret_cast<Piece*>(acc.at(run.at + i));
  }
  return bit_cast<Vec<float, Lanes>>(all);
}

template <class Column>
ES_FN auto load_if(bool present, AccumulatorRow acc, Column column) {
  return present ? load(acc, column) : decltype(load(acc, column)){};
}

template <int Lanes>
ES_FN void put(AccumulatorRow acc, int column, const Vec<float, Lanes>& values) {
  constexpr int kPiece = smaller(Lanes, 4);
  ES_UNROLL
  for (int i = 0; i < Lanes; i += kPiece) {
    *reinterpret_cast<Vec<float, kPiece>*>(acc.at(column + i)) =
        generate<kPiece>([&](int lane) { return values.lanes[i + lane]; });
  }
}

template <int Rows, int Columns, int Threads>
struct Accumulators {
  Quad quads[Rows][pieces(Columns, 32) * 8];

  ES_FN AccumulatorRow row(u32 r, int first = 0) { return {quads[r], r, first}; }

  /// Split-K. Each block that shares the tile leaves its sums in global memory. The last to arrive
  /// adds them all in the order of their shares, so the bits do not depend on which that is, and
  /// it alone is told to go on.
  template <bool Integers>
  ES_FN bool merge(const SplitK& split_k, u32 tile, u32 k_split, int rows) {
    constexpr int kQuads = Columns / 4, kAll = Rows * kQuads;
    const auto own = [&](u32 i) {
      return reinterpret_cast<float4*>(row(i / kQuads).at(i % kQuads * 4));
    };
    float4* partials = static_cast<float4*>(split_k.partials) + tile * split_k.k_splits * kAll;
    for (u32 i = threadIdx.x; i < rows * kQuads; i += Threads) {
      __stcg(partials + k_split * kAll + i, *own(i));
    }
    // The first fence publishes the sums before the count does, and the second keeps the last
    // block's reads after it. The count wraps to zero, ready for the next launch.
    __threadfence();
    __syncthreads();
    const u32 others = split_k.k_splits - 1;
    const bool last = threadIdx.x == 0 && atomicInc(split_k.arrivals + tile, others) == others;
    __threadfence();
    if (!__syncthreads_or(last)) return false;

    // A thread adds several quads side by side, for the sake of loads in flight.
    constexpr int kBatch = 4;
    const auto add = [](float x, float y) {
      return Integers ? view<float>(view<u32>(x) + view<u32>(y)) : x + y;
    };
#pragma unroll 1
    for (u32 start = threadIdx.x; start < rows * kQuads; start += kBatch * Threads) {
      float4 totals[kBatch] = {};
#pragma unroll 2
      for (u32 from = 0; from <= others; ++from) {
        ES_UNROLL
        for (int b = 0; b < kBatch; ++b) {
          const u32 i = smaller<u32>(start + b * Threads, rows * kQuads - 1);
          const float4 x = __ldcg(partials + from * kAll + i), y = totals[b];
          totals[b] = {add(y.x, x.x), add(y.y, x.y), add(y.z, x.z), add(y.w, x.w)};
        }
      }
      ES_UNROLL
      for (int b = 0; b < kBatch; ++b) {
        if (start + b * Threads < rows * kQuads) *own(start + b * Threads) = totals[b];
      }
    }
    __syncthreads();
    return true;
  }

  /// Runs the epilogue on the columns of `thread_group`. `results` names the result row of each of
  /// `rows`.
  template <class Statement, class Args, int Size>
  ES_FN void run_epilogue(const Args& a, const int* results, int rows,
                          ThreadGroup<Size> thread_group) {
#pragma unroll 1
    for (int r = threadIdx.x / Size; r < rows; r += Threads / Size) {
      Statement::epilogue(a, results[r], thread_group, row(r, thread_group.first));
    }
  }
};

/// Notes a tile's result rows for `Accumulators::run_epilogue`, and tells how many it has.
template <class Statement, class Args, int Rows>
ES_FN int list_results(const Args& a, i64 first, int (&results)[Rows]) {
  const int rows = int(smaller<i64>(a.rows - first, Rows));
  if (threadIdx.x < rows) results[threadIdx.x] = row_at<Statement>(a, first + threadIdx.x);
  return rows;
}

}  // namespace espalier::kernels

// A tile's accumulators in shared memory. The MMA atom leaves each row scattered over many threads'
// registers, so the tile passes through here to reach the split-K reduction and an epilogue that
// reads whole rows. int32 accumulators are stored as the bits of floats.
#pragma once

#include "kernels/cuda/gemm/tile.cuh"
#include "kernels/split_k.hpp"

namespace espalier::kernels {

/// One row of accumulators. Its first element belongs to the result's column `first`.
struct AccumulatorRow {
  Quad* quads;
  u32 row;
  int first;

  /// The swizzle avoids bank conflicts in three access patterns, counted in quads of four floats.
  /// MMA atoms write two quads in each of four rows, or four quads in each of two rows. An epilogue
  /// with runs of eight columns reads every other quad of one row.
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
  Quad quads[Rows][accumulator_pitch(Columns) / 4];

  ES_FN AccumulatorRow row(u32 r, int first = 0) { return {quads[r], r, first}; }

  /// The split-K reduction. Each of the tile's blocks writes its partial accumulators to global
  /// memory. The last block to arrive adds them all in the order of `k_split`, so the bits do not
  /// depend on which block that is. Returns true in that block alone, which runs the epilogue.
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
    // The first fence publishes the partial results before the arrival is counted, and the second
    // keeps the last block's reads after the count. The counter wraps to zero for the next launch.
    __threadfence();
    __syncthreads();
    const u32 others = split_k.k_splits - 1;
    const bool last = threadIdx.x == 0 && atomicInc(split_k.arrivals + tile, others) == others;
    __threadfence();
    if (!__syncthreads_or(last)) return false;

    // Each thread sums several quads at once, so that their loads overlap.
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

  /// Runs the epilogue on the first `rows` rows, over the columns that `thread_group` covers.
  /// `results[r]` is the result row that the tile's row r writes.
  template <class Statement, class Args, int Size>
  ES_FN void run_epilogue(const Args& a, const int* results, int rows,
                          ThreadGroup<Size> thread_group) {
#pragma unroll 1
    for (int r = threadIdx.x / Size; r < rows; r += Threads / Size) {
      Statement::epilogue(a, results[r], thread_group, row(r, thread_group.first));
    }
  }
};

/// Lists a tile's result rows for `Accumulators::run_epilogue`, and returns how many there are.
template <class Statement, class Args, int Rows>
ES_FN int list_results(const Args& a, i64 first, int (&results)[Rows]) {
  const int rows = int(smaller<i64>(a.rows - first, Rows));
  if (threadIdx.x < rows) results[threadIdx.x] = row_at<Statement>(a, first + threadIdx.x);
  return rows;
}

}  // namespace espalier::kernels

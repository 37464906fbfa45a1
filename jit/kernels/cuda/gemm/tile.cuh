// The rows of a GEMM tile: which source rows they gather, and which result rows they become. Also
// small helpers that the tiled kernels have in common. See cuda/gather_gemm.cuh for the terms.
#pragma once

#include "kernels/cuda/rows.cuh"
#include "kernels/cuda/shared_memory.hpp"

namespace espalier::kernels {

using Quad = Vec<float, 4>;

ES_FN u32 lane_number() { return threadIdx.x % 32; }

/// The barrier of code that the whole block runs. On sm_90 the producer runs it with its own.
struct BlockBarrier {
  ES_FN void operator()() const { __syncthreads(); }
};

/// Reinterprets each lane as an `E`.
template <class E, class T>
ES_FN auto view(const T& x) {
  return generate<lanes_of<T>>([&](int i) { return bit_cast<E>(lane(x, i)); });
}

/// The object that lies in a region of the block's dynamic shared memory.
template <class T, Region Where>
ES_FN T& shared_at() {
  static_assert(sizeof(T) == Where.bytes, "shared_memory.hpp gives this object another size");
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) Words<kChunkBytes> shared_memory[];
#else
  extern __shared__ __align__(128) Words<kChunkBytes> shared_memory[];
#endif
  return *reinterpret_cast<T*>(shared_memory + Where.offset / kChunkBytes);
}

/// Distributes `Count` items over the threads. On each of its turns a thread calls `f(turn,
/// first)`, and its item is `first + threadIdx.x`. `first` is passed separately because it is a
/// constant, which the compiler can fold into an instruction's address offset.
template <int Count, int Threads, class F>
ES_FN void deal(F f) {
  ES_UNROLL
  for (int turn = 0; turn < pieces(Count, Threads); ++turn) {
    if (Count % Threads == 0 || turn * Threads + threadIdx.x < Count) f(turn, turn * Threads);
  }
}

/// The source row that a position reads for a tap, or -1. All reads of the index map go through
/// here. In a segmented map (`kSpan` > 0), a position has only the `kSpan` taps of its own segment.
template <class Statement, class Args>
ES_FN int source_at(const Args& a, int tap, i64 position) {
  if constexpr (Statement::kSpan > 0) {
    const Operands operands = Statement::operands(a);
    const int* bounds = operands.starts + tap / Statement::kSpan;
    return within(position, bounds[0], bounds[1])
               ? operands.in_segment<Statement::kSpan>(tap, position)
               : -1;
  } else {
    return mapped_source<Statement>(Statement::operands(a), a.rows, tap, position);
  }
}

/// The result row that a position writes.
template <class Statement, class Args>
ES_FN int row_at(const Args& a, i64 position) {
  return Statement::kOrdered ? Statement::operands(a).order[position] : int(position);
}

/// A tile's part of the index map, in shared memory. It holds one round of up to 32 taps at a time,
/// so that a set of taps fits in a 32-bit mask.
template <class Statement, int Rows>
struct Taps {
  static constexpr int kRound = taps_per_round(Statement::kTaps);

  int sources[kRound][Rows];
  /// For each fragment, the mask of the taps that any of its rows has.
  u32 of_fragment[Rows / kFragmentRows];

  /// Reads the round that starts at `first_tap`, with one thread for each row, and ends in a
  /// barrier. Returns the mask of the taps that any row has. `of_row`, if given, receives each
  /// row's mask.
  template <class Args, class Barrier = BlockBarrier>
  ES_FN u32 find(const Args& a, i64 first, int first_tap, u32* of_row = nullptr,
                 Barrier barrier = {}) {
    if (const u32 r = threadIdx.x; r < Rows) {
      // All the loads come first, so that the tile waits for memory once.
      int found[kRound];
      ES_UNROLL
      for (int t = 0; t < kRound; ++t) {
        const bool exists = first + r < a.rows && first_tap + t < Statement::kTaps;
        found[t] = exists ? source_at<Statement>(a, first_tap + t, first + r) : -1;
      }
      u32 taps = 0;
      ES_UNROLL
      for (int t = 0; t < kRound; ++t) {
        sources[t][r] = found[t];
        taps |= u32(found[t] >= 0) << t;
      }
      if (of_row != nullptr) of_row[r] = taps;
      ES_UNROLL
      for (int distance = kFragmentRows / 2; distance > 0; distance /= 2) {
        taps |= __shfl_xor_sync(~0u, taps, distance);
      }
      if (r % kFragmentRows == 0) of_fragment[r / kFragmentRows] = taps;
    }
    barrier();
    u32 taps = 0;
    ES_UNROLL
    for (const u32 some : of_fragment) taps |= some;
    return taps;
  }
};

/// A thread group in which each thread takes exactly one run of columns through the prologue. The
/// prologue then has no loop or branch around it, so the loads of several rows can overlap.
template <int Size>
struct PrologueGroup : ThreadGroup<Size> {
  int column;
};

template <int Lanes, int Size, class F>
ES_FN void open_window(PrologueGroup<Size> slice, int width, F f) {
  f(Run<Lanes>{smaller(slice.column, width - Lanes), 0});
}

template <int Width, int Lanes, int Size, class F>
ES_FN void window(PrologueGroup<Size> slice, F f) {
  open_window<Lanes>(slice, Width, f);
}

/// Runs the prologue at `column` of a source row, and passes the values to `sink`. To avoid a
/// branch, it reads row 0 in place of an absent row, and the row's last run in place of columns
/// past the end. The sink must discard those values.
template <class Statement, int GroupSize, class Args, class Sink>
ES_FN void run_prologue(const Args& a, int source, int column, Sink sink) {
  Statement::prologue(a, source < 0 ? 0 : source, PrologueGroup<GroupSize>{{}, column}, sink);
}

}  // namespace espalier::kernels

// What attention's forward and backward kernels have in common on a GPU: finding a block's rows,
// masking, and the epilogue. A block writes results for its "own" rows, which are the queries or,
// in the keys' gradient pass, the keys. It streams the "other" side's rows past them.
#pragma once

#include "kernels/cuda/attention/softmax.cuh"
#include "kernels/cuda/gemm/accumulators.cuh"

namespace espalier::kernels {

/// A block takes one head of up to `kRows` own rows of one sequence, and each warp takes
/// `Fragments` times 16 of those. `Partners` adjacent warps have the same rows, and count as one in
/// `WarpCount`.
template <class Statement, class T, int WarpCount, int Fragments, int Partners = 1>
struct AttentionBlock {
  static constexpr int kPartners = Partners, kWarpThreads = 32 * Partners;
  static constexpr int kThreads = kWarpThreads * WarpCount, kHeads = Statement::kHeads;
  static constexpr int kWarpRows = Fragments * kFragmentRows, kRows = WarpCount * kWarpRows;
  static constexpr Sight kSight = Statement::kSight;

  /// The epilogue's buffer in shared memory, which holds eight rows at a time for each warp.
  using Results = Accumulators<8, Statement::kResult, 32>[WarpCount];

  int head;
  /// `others` leaves out the rows that a causal mask hides from all of `own`.
  Span own, others;
  /// The position on the other side that has the same index in its sequence as the first own row.
  int level;
  i64 sequence;
  /// If the sequence's keys are divided among `splits` blocks, `others` is this block's part.
  /// `place` is that of the first block's partial results.
  int split = 0, splits = 1, place = 0;

  /// Finds this block's sequence and rows by binary search. Sequence i starts at block start(i) /
  /// `kRows` + i, which needs no table, and gives each sequence enough blocks and at most one too
  /// many. A surplus block gets no rows.
  ES_FN static AttentionBlock find(const Sequences& sequences) {
    constexpr u32 kSplits = Statement::kKeySplits;
    const u32 index = blockIdx.x / kSplits, blocks = gridDim.x / kSplits / kHeads,
              block = index % blocks;
    const auto first_block = [&](i64 i) { return u32(sequences.own.start(i)) / kRows + i; };
    const i64 sequence =
        partition_point(1, sequences.count, [&](i64 i) { return first_block(i) <= block; }) - 1;
    const Span whole = sequences.own.span(sequence), others = sequences.others_of(sequence);
    const int before = int(smaller<i64>((block - first_block(sequence)) * kRows, whole.size()));
    const int first = whole.first + before, rows = smaller(kRows, whole.size() - before);
    AttentionBlock found{int(index / blocks),
                         {first, first + rows},
                         in_sight<kSight>(others, before, rows),
                         others.first + smaller(before, others.size()),
                         sequence};
    if constexpr (kSplits > 1) found.take_split(blockIdx.x % kSplits, whole.size());
    return found;
  }

  ES_FN void take_split(int index, int queries) {
    split = index;
    splits = queries <= kRows ? key_splits(queries, others.size()) : 1;
    place = others.first / kKeysPerSplit;
    if (split >= splits) own.last = own.first;
    const auto bound = [&](i64 i) {
      return i >= splits ? others.last : others.first + int(others.size() * i / splits / 128 * 128);
    };
    others = {bound(split), bound(split + 1)};
  }

  /// If the keys are split, each warp writes its running softmax to memory. The last block's warp
  /// to arrive merges them all, in order. Returns whether this warp has the whole result.
  template <class Args, class Softmax>
  ES_FN bool merge(const Args& a, Softmax& softmax) const {
    if (Statement::kKeySplits == 1 || splits == 1) return true;
    if (first_row() >= own.size()) return false;
    const SplitK memory = Statement::key_splits(a);
    const auto of_warp = [&](int i) {
      return ((i64(place) + i) * kHeads + head) * WarpCount + threadIdx.x / 32;
    };
    const auto partial = [&](int i) {
      return static_cast<float*>(memory.partials) + of_warp(i) * Softmax::kFloats * 32 +
             lane_number();
    };
    softmax.save(partial(split));
    // As in `Accumulators::merge`, the fences order the partial results around the count.
    __threadfence();
    __syncwarp();
    const u32 rest = splits - 1;
    const bool last = lane_number() == 0 && atomicInc(memory.arrivals + of_warp(0), rest) == rest;
    __threadfence();
    __syncwarp();
    if (!__any_sync(~0u, last)) return false;
    softmax = Softmax();
#pragma unroll 1
    for (int i = 0; i < splits; ++i) softmax.absorb(partial(i));
    return true;
  }

  ES_FN static int first_row() { return threadIdx.x / kWarpThreads * kWarpRows; }

  /// How a warp's own rows relate to one streamed tile, whose first `count` rows exist. `busy` is
  /// false if the warp has no rows, or if the causal mask hides the whole tile from them.
  template <int TileRows>
  struct Meeting {
    int count;
    /// The row of the tile that has the same index in its sequence as the warp's first row.
    int diagonal;
    bool busy;

    /// Sets to -∞ the scores that the causal mask hides, and those past the tile's end.
    ES_FN void mask(Spread<Fragments, TileRows / 8>& scores) const {
      const bool crossed = kSight == Sight::up_to ? diagonal < TileRows
                                                  : kSight == Sight::from && diagonal > -kWarpRows;
      if (count == TileRows && !crossed) return;
      ES_UNROLL
      for (int i = 0; i < 2 * Fragments; ++i) {
        const int own_level = diagonal + 8 * i + int(lane_number() / 4);
        const int shift = int(lane_number() % 4 * 2), first = own_level - shift;
        const int last = (kSight == Sight::up_to ? smaller(count, own_level + 1) : count) - shift;
        along(scores, i, [&](int column, float& score) {
          const bool seen = column < last && (kSight != Sight::from || column >= first);
          score = seen ? score : lowest<float>();
        });
      }
    }
  };

  /// The `Meeting` of this warp with the next tile of `left`, the rows that remain to be streamed.
  template <int TileRows>
  ES_FN Meeting<TileRows> meet(Span left) const {
    const int diagonal = level - left.first + first_row();
    const bool seen = kSight == Sight::up_to ? diagonal > -kWarpRows
                                             : kSight == Sight::all || diagonal < TileRows;
    return {smaller(TileRows, left.size()), diagonal, seen && first_row() < own.size()};
  }

  /// The bias and the dropout of this warp's scores with the first tile of `others`.
  template <class Args>
  struct Terms {
    ScoreTerms<Statement, Args> terms;
    const Sequences& sequences;
    Span own, others;

    /// Calls `f(score, own row, other row)` for this thread's scores that exist.
    template <class Scores, class F>
    ES_FN void each(Scores& scores, F f) const {
      ES_UNROLL
      for (int i = 0; i < 2 * Fragments; ++i) {
        const int position = own.first + first_row() + 8 * i + int(lane_number() / 4);
        if (position >= own.last) continue;
        const i64 row = sequences.own.template row<Statement::kListed>(position);
        along(scores, i, [&](int column, float& score) {
          const int other = others.first + column + int(lane_number() % 4 * 2);
          if (other < others.last)
            f(score, row, sequences.other.template row<Statement::kListed>(other));
        });
      }
    }

    template <class Scores>
    ES_FN void add_bias(Scores& scores) const {
      if constexpr (Statement::kBiased)
        each(scores, [&](float& score, i64 row, i64 other) { score += terms.bias(row, other); });
    }
    template <class Scores>
    ES_FN void drop(Scores& scores) const {
      if constexpr (Statement::kDrops)
        each(scores, [&](float& score, i64 row, i64 other) { score *= terms.dropout(row, other); });
    }
  };

  /// `left` is as for `meet`.
  template <class Args>
  ES_FN Terms<Args> terms(const Args& a, const Sequences& sequences, Span left) const {
    return {{a, sequence, head}, sequences, own, left};
  }

  /// Writes this thread's elements of its row `i` of `acc` into `to`, starting at column `first`.
  template <int Pieces>
  ES_FN static void put_accumulators(AccumulatorRow to, int first,
                                     const Spread<Fragments, Pieces>& acc, int i) {
    ES_UNROLL
    for (int n = 0; n < smaller(Pieces, accumulator_pitch(Statement::kResult) / 8); ++n) {
      const float* pair = acc[i / 2][n] + i % 2 * 2;
      put(to, first + AttentionAtom<T>::column(n), Vec<float, 2>{pair[0], pair[1]});
    }
  }

  /// Passes the accumulators through shared memory to the epilogue, which reads whole heads.
  /// `fill(to, i)` must write the thread's elements of its row i into `to`.
  template <class Args, class Fill>
  ES_FN void run_epilogue(const Args& a, const Side& side, Results& of_warps, Fill fill) const {
    constexpr int kGroupSize = Statement::kGroupSize;
    auto& results = of_warps[threadIdx.x / kWarpThreads];
    const auto await_partners = [] { Partners > 1 ? __syncthreads() : __syncwarp(); };
    const int rows = smaller(kWarpRows, own.size() - first_row());
    // This loop is not unrolled, so that the epilogue is compiled once. Registers cannot be indexed
    // at run time, so the unrolled inner loop selects them by comparing with `top`.
#pragma unroll 1
    for (int top = 0; top < (Partners > 1 ? kWarpRows : rows); top += 8) {
      ES_UNROLL
      for (int i = 0; i < 2 * Fragments; ++i) {
        if (8 * i == top) fill(results.row(lane_number() / 4), i);
      }
      await_partners();
#pragma unroll 1
      for (int r = threadIdx.x % kWarpThreads / kGroupSize; r < smaller(8, rows - top);
           r += kWarpThreads / kGroupSize) {
        const i64 row = side.row<Statement::kListed>(own.first + first_row() + top + r);
        Statement::epilogue(a, row * kHeads + head, ThreadGroup<kGroupSize>(), results.row(r));
      }
      await_partners();
    }
  }
};

}  // namespace espalier::kernels

// What all of attention's passes do alike on a GPU: finding a block's rows, and its epilogue.
#pragma once

#include "kernels/cuda/attention/softmax.cuh"
#include "kernels/cuda/gemm/accumulators.cuh"

namespace espalier::kernels {

/// A block takes one head of some of a sequence's own rows, and each warp `Fragments` times 16 of
/// those. `Partners` adjacent warps have the same rows, and count as one.
template <class Statement, class T, int WarpCount, int Fragments, int Partners = 1>
struct AttentionBlock {
  static constexpr int kPartners = Partners, kWarpThreads = 32 * Partners;
  static constexpr int kThreads = kWarpThreads * WarpCount, kHeads = Statement::kHeads;
  static constexpr int kWarpRows = Fragments * kFragmentRows, kRows = WarpCount * kWarpRows;
  static constexpr Sight kSight = Statement::kSight;

  /// Eight rows at a time for each warp.
  using Results = Accumulators<8, Statement::kResult, 32>[WarpCount];

  int head;
  /// `others` are those in sight of some of `own`.
  Span own, others;
  /// The position among the others that has the same number in its sequence as the first own row.
  int level;

  /// Sequence i has the blocks from number start(i) / `kRows` + i. That leaves it enough, and at
  /// most one too many, and it needs no table. A block too many has no rows.
  ES_FN static AttentionBlock find(const Sequences& sequences) {
    const u32 blocks = gridDim.x / kHeads, block = blockIdx.x % blocks;
    const auto first_block = [&](i64 i) { return u32(sequences.own.start(i)) / kRows + i; };
    const i64 sequence =
        partition_point(1, sequences.count, [&](i64 i) { return first_block(i) <= block; }) - 1;
    const Span whole = sequences.own.span(sequence), others = sequences.others_of(sequence);
    const int before = int(smaller<i64>((block - first_block(sequence)) * kRows, whole.size()));
    const int first = whole.first + before, rows = smaller(kRows, whole.size() - before);
    return {int(blockIdx.x / blocks),
            {first, first + rows},
            in_sight<kSight>(others, before, rows),
            others.first + smaller(before, others.size())};
  }

  ES_FN static int first_row() { return threadIdx.x / kWarpThreads * kWarpRows; }

  /// Where a warp's rows meet the first `count` of a tile.
  template <int TileRows>
  struct Meeting {
    int count;
    /// Under a causal mask, the warp's first row has the same number as this row of the tile.
    int diagonal;
    bool busy;

    /// Gives the score -∞ to what is out of sight, or past the tile's end.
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

  /// With the tile that starts `left`.
  template <int TileRows>
  ES_FN Meeting<TileRows> meet(Span left) const {
    const int diagonal = level - left.first + first_row();
    const bool seen = kSight == Sight::up_to ? diagonal > -kWarpRows
                                             : kSight == Sight::all || diagonal < TileRows;
    return {smaller(TileRows, left.size()), diagonal, seen && first_row() < own.size()};
  }

  /// Puts this thread's share of its row `i` of `acc` into `to`, from column `first`.
  template <int Pieces>
  ES_FN static void put_accumulators(AccumulatorRow to, int first,
                                     const Spread<Fragments, Pieces>& acc, int i) {
    ES_UNROLL
    for (int n = 0; n < Pieces; ++n) {
      const float* pair = acc[i / 2][n] + i % 2 * 2;
      put(to, first + AttentionAtom<T>::column(n), Vec<float, 2>{pair[0], pair[1]});
    }
  }

  /// Passes the sums through shared memory to the epilogue, which sees whole heads. `fill(to, i)`
  /// puts a thread's share of its row i there.
  template <class Args, class Fill>
  ES_FN void run_epilogue(const Args& a, const Side& side, Results& of_warps, Fill fill) const {
    constexpr int kGroupSize = Statement::kGroupSize;
    auto& results = of_warps[threadIdx.x / kWarpThreads];
    const auto await_partners = [] { Partners > 1 ? __syncthreads() : __syncwarp(); };
    const int rows = smaller(kWarpRows, own.size() - first_row());
    // The loop keeps to one copy of the epilogue, so it must pick its registers by comparing.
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

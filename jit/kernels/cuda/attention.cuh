// Attention on a GPU, after FlashAttention-2.
//
// A block takes one head of a tile of one sequence's queries, and each warp some rows of those.
// Scores, weights and sums stay in registers. A tile of values is on its way while the keys are
// multiplied, and the next keys while the values are. The sums then pass through shared memory to
// the epilogue, which sees whole heads.
#pragma once

#include "kernels/cuda/attention/softmax.cuh"
#include "kernels/cuda/product/sums.cuh"

namespace espalier::kernels {

/// Operands are multiplied as `T`. A warp has `Fragments` times 16 queries.
template <class Statement, class T, int WarpCount, int Fragments, int TileKeys>
struct Attention {
  static constexpr int kThreads = 32 * WarpCount, kHeads = Statement::kHeads;
  static constexpr int kWarpRows = Fragments * kFragmentRows, kTileRows = WarpCount * kWarpRows;
  static constexpr bool kCausal = Statement::kCausal;

  using Cores = AttentionCores<T>;
  using ValueTile = HeadTile<T, TileKeys, Statement::kWidth>;
  using Softmax = RunningSoftmax<Fragments, ValueTile::kColumns / 8>;

  union Shared {
    struct {
      HeadTile<T, kTileRows, Statement::kDepth> queries;
      HeadTile<T, TileKeys, Statement::kDepth> keys;
      ValueTile values;
    } in;
    /// Eight rows at a time for each warp.
    Sums<8, ValueTile::kColumns, 32> results[WarpCount];
  };

  struct Work {
    int head;
    Span queries, keys;
    /// How many of the sequence's queries come before these.
    int before;
  };

  /// Sequence i has the tiles from number start(i) / `kTileRows` + i. That leaves it enough, and at
  /// most one too many, and it needs no table. A tile too many has no queries.
  ES_FN static Work find_work(const Sequences& sequences) {
    const u32 tiles = gridDim.x / kHeads, tile = blockIdx.x % tiles;
    const auto first_tile = [&](i64 i) { return u32(sequences.queries.start(i)) / kTileRows + i; };
    const i64 sequence =
        partition_point(1, sequences.count, [&](i64 i) { return first_tile(i) <= tile; }) - 1;
    const Span whole = sequences.queries.span(sequence);
    const int before = int(smaller<i64>((tile - first_tile(sequence)) * kTileRows, whole.size()));
    const int first = whole.first + before, rows = smaller(kTileRows, whole.size() - before);
    Span keys = sequences.keys_of(sequence);
    if (kCausal) keys.last = keys.first + smaller(keys.size(), before + rows);
    return {int(blockIdx.x / tiles), {first, first + rows}, keys, before};
  }

  ES_FN static int first_row() { return threadIdx.x / 32 * kWarpRows; }

  template <class Args>
  ES_FN static void attend(const Args& a, const Sequences& sequences, const Work& work,
                           Shared& shared, Softmax& softmax) {
    const HeadLoader<Statement, kThreads, Args> loader{a, work.head};
    auto& [queries, keys, values] = shared.in;
    Span left = work.keys;
    loader.template start<typename Statement::Q>(queries, sequences.queries, work.queries);
    loader.template start<typename Statement::K>(keys, sequences.keys, left);
#pragma unroll 1
    while (left.size() > 0) {
      // Under a causal mask, the warp's first query sees this tile's keys up to `diagonal`.
      const int count = smaller(TileKeys, left.size());
      const int diagonal = work.before + first_row() - (left.first - work.keys.first);
      const bool busy = first_row() < work.queries.size() && (!kCausal || diagonal > -kWarpRows);
      Spread<Fragments, TileKeys / 8> scores = {};

      await_copies<0>();
      __syncthreads();
      loader.template start<typename Statement::V>(values, sequences.keys, left);
      if (busy) Cores::score(queries, first_row(), keys, scores);

      await_copies<0>();
      __syncthreads();
      left.first += count;
      if (left.size() > 0) loader.template start<typename Statement::K>(keys, sequences.keys, left);
      if (!busy) continue;
      Softmax::scale(scores, float(sequences.scale));
      if (count < TileKeys || (kCausal && diagonal < TileKeys)) {
        Softmax::mask(
            scores, [&](int row) { return kCausal ? smaller(count, diagonal + row + 1) : count; });
      }
      softmax.weigh(scores);
      Cores::gather(scores, values, softmax.sums);
    }
    __syncthreads();
  }

  template <class Args>
  ES_FN static void finish(const Args& a, const Side& side, const Work& work, Shared& shared,
                           const Softmax& softmax) {
    constexpr int kTeam = Statement::kTeam;
    auto& results = shared.results[threadIdx.x / 32];
    const int rows = smaller(kWarpRows, work.queries.size() - first_row());
    // The loop keeps to one copy of the epilogue, so it must pick its registers by comparing.
#pragma unroll 1
    for (int top = 0; top < rows; top += 8) {
      ES_UNROLL
      for (int i = 0; i < Softmax::kRows; ++i) {
        if (8 * i != top) continue;
        ES_UNROLL
        for (int n = 0; n < ValueTile::kColumns / 8; ++n) {
          const float* pair = softmax.sums[i / 2][n] + i % 2 * 2;
          put(results.row(lane_number() / 4), Cores::column(n), Vec<float, 2>{pair[0], pair[1]});
        }
      }
      __syncwarp();
#pragma unroll 1
      for (int r = lane_number() / kTeam; r < smaller(8, rows - top); r += 32 / kTeam) {
        const i64 row = side.row<Statement::kListed>(work.queries.first + first_row() + top + r);
        Statement::finish(a, row * kHeads + work.head, Team<kTeam>(), results.row(r));
      }
      __syncwarp();
    }
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared& shared = shared_as<Shared, Statement::kScratchBytes>();
    const Sequences sequences = Statement::sequences(a);
    const Work work = find_work(sequences);
    if (work.queries.size() == 0) return;
    Softmax softmax;
    if (work.keys.size() > 0) attend(a, sequences, work, shared, softmax);
    softmax.conclude();
    finish(a, sequences.queries, work, shared, softmax);
  }
};

}  // namespace espalier::kernels

// Attention's forward pass on a GPU, after FlashAttention-2.
//
// A block takes one head of a tile of queries from one sequence, and keeps them in shared memory.
// It streams that sequence's keys and values past them, `TileKeys` rows at a time. For each tile, a
// warp computes its scores q kᵀ, masks them, turns them into weights with an online softmax, and
// accumulates the weighted values. Scores, weights and accumulators stay in registers.
//
// Keys and values have one buffer each. The values load while the keys are multiplied, and the next
// keys load while the values are multiplied. At the end the accumulators are normalised, and pass
// through shared memory to the epilogue.
#pragma once

#include "kernels/cuda/attention/block.cuh"

namespace espalier::kernels {

/// Operands are multiplied as `T`.
template <AttentionHooks Statement, class T, int WarpCount, int Fragments, int TileKeys>
struct Attention {
  using Block = AttentionBlock<Statement, T, WarpCount, Fragments>;
  using Atom = AttentionAtom<T>;
  using ValueTile = HeadTile<T, TileKeys, Statement::kWidth>;
  using Softmax = RunningSoftmax<Fragments, ValueTile::kColumns / 8>;
  static constexpr int kThreads = Block::kThreads;

  using QueryTile = HeadTile<T, Block::kRows, Statement::kHeadDim>;
  using KeyTile = HeadTile<T, TileKeys, Statement::kHeadDim>;
  static constexpr AttentionLayout kLayout{
      sizeof(T), Statement::kHeadDim, Statement::kWidth, Block::kRows, TileKeys, WarpCount};

  template <class Args>
  ES_FN static void attend(const Args& a, const Sequences& sequences, const Block& block,
                           Softmax& softmax) {
    using Keys = typename Statement::Keys;
    const HeadLoader<Statement, kThreads, Args> loader{a, block.head};
    auto& queries = shared_at<QueryTile, kLayout.queries>();
    auto& keys = shared_at<KeyTile, kLayout.keys>();
    auto& values = shared_at<ValueTile, kLayout.values>();
    Span left = block.others;
    loader.template start<typename Statement::Queries>(queries, sequences.own, block.own);
    loader.template start<Keys>(keys, sequences.other, left);
#pragma unroll 1
    while (left.size() > 0) {
      const auto meeting = block.template meet<TileKeys>(left);
      const auto terms = block.terms(a, sequences, left);
      Spread<Fragments, TileKeys / 8> scores = {};

      wait_group<0>();
      __syncthreads();
      loader.template start<typename Statement::Values>(values, sequences.other, left);
      if (meeting.busy)
        Atom::template score<0, Statement::kHeadDim>(queries, Block::first_row(), keys, scores);

      wait_group<0>();
      __syncthreads();
      left.first += meeting.count;
      if (left.size() > 0) loader.template start<Keys>(keys, sequences.other, left);
      if (!meeting.busy) continue;
      scale(scores, float(sequences.scale));
      terms.add_bias(scores);
      meeting.mask(scores);
      softmax.weigh(scores);
      terms.drop(scores);
      Atom::template gather<0>(scores, values, softmax.acc);
    }
    __syncthreads();
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    auto& results = shared_at<typename Block::Results, kLayout.results>();
    const Sequences sequences = Statement::sequences(a);
    const Block block = Block::find(sequences);
    if (block.own.size() == 0) return;
    Softmax softmax;
    if (block.others.size() > 0) attend(a, sequences, block, softmax);
    if (!block.merge(a, softmax)) return;
    softmax.conclude();
    block.run_epilogue(a, sequences.own, results, [&](AccumulatorRow to, int i) {
      Block::put_accumulators(to, 0, softmax.acc, i);
    });
  }
};

}  // namespace espalier::kernels

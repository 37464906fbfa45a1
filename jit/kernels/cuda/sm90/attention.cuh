// Attention's forward pass on sm_90, after FlashAttention-3. It computes what cuda/attention.cuh
// does, with the same hooks.
//
// A block takes 128 queries of one head, and each consumer (sm90/ring.cuh) takes 64 of them. The
// producer loads the queries, and then streams the keys and the values through a ring each.
//
// The softmax is hidden twice over. A consumer issues the scores of one tile of keys together with
// the weighted values of the tile before, and begins the softmax as soon as the scores are ready.
// And the consumers take turns to issue, so that one's softmax runs during the other's products.
#pragma once

#include "kernels/cuda/attention/block.cuh"
#include "kernels/cuda/sm90/ring.cuh"
#include "kernels/cuda/sm90/wgmma.cuh"

namespace espalier::kernels {

template <AttentionHooks Statement, class T, int TileKeys, int Stages>
struct Sm90Attention {
  using Block = AttentionBlock<Statement, T, kConsumerWarps, 1>;
  using QueryTile = PanelTile<T, Block::kRows, Statement::kHeadDim>;
  using KeyTile = PanelTile<T, TileKeys, Statement::kHeadDim>;
  using ValueTile = PanelTile<T, TileKeys, Statement::kWidth>;
  using Softmax = RunningSoftmax<1, ValueTile::kColumns / 8>;
  using Scores = Spread<1, TileKeys / 8>;
  using Weights = Chunk[TileKeys / 16];
  using Place = RingPlace<Stages>;
  using Budget = Registers<
      Statement::Queries::kDirect && Statement::Keys::kDirect && Statement::Values::kDirect ? 72
                                                                                            : 88>;
  static constexpr int kThreads = 3 * kWarpgroupThreads;
  static constexpr Sm90AttentionLayout kLayout{Statement::kHeadDim, Statement::kWidth, TileKeys,
                                               Stages};

  struct Shared {
    QueryTile& queries = shared_at<QueryTile, kLayout.queries>();
    KeyTile (&keys)[Stages] = shared_at<KeyTile[Stages], kLayout.keys>();
    ValueTile (&values)[Stages] = shared_at<ValueTile[Stages], kLayout.values>();
    typename Block::Results& results = shared_at<typename Block::Results, kLayout.results>();
    Ring<Stages>& key_ring = shared_at<Ring<Stages>, kLayout.key_ring>();
    Ring<Stages>& value_ring = shared_at<Ring<Stages>, kLayout.value_ring>();
  };

  template <class Args>
  ES_FN static void produce(const Args& a, const Sequences& sequences, const Block& block,
                            Shared& shared) {
    using Queries = typename Statement::Queries;
    using Keys = typename Statement::Keys;
    using Values = typename Statement::Values;
    const HeadLoader<Statement, kWarpgroupThreads, Args, Block::kThreads> loader{a, block.head};
    const auto publish = [&]<bool Copied, bool Stored>(Ring<Stages>& ring, Place at) {
      if (threadIdx.x == Block::kThreads) ring.announce(at, 0);
      ring.template fill<Copied, Stored>(at);
    };
    // The queries are published with the first keys.
    loader.template start<Queries>(shared.queries, sequences.own, block.own);
    loader.template start<Keys>(shared.keys[0], sequences.other, block.others);
    constexpr bool kCopied = Keys::kDirect || Queries::kDirect,
                   kStored = !Keys::kDirect || !Queries::kDirect;
    Place at;
    publish.template operator()<kCopied, kStored>(shared.key_ring, at);
    // The keys run one tile ahead of the values, as the consumers need them. Otherwise a tile of
    // keys would wait for a stage of values to be released.
#pragma unroll 1
    for (Span left = block.others, next = left; left.size() > 0; left = next, at = at.next()) {
      next.first += smaller(TileKeys, left.size());
      if (next.size() > 0) {
        shared.key_ring.await_empty(at.next());
        loader.template start<Keys>(shared.keys[at.next().stage], sequences.other, next);
        publish.template operator()<Keys::kDirect, !Keys::kDirect>(shared.key_ring, at.next());
      }
      shared.value_ring.await_empty(at);
      loader.template start<Values>(shared.values[at.stage], sequences.other, left);
      publish.template operator()<Values::kDirect, !Values::kDirect>(shared.value_ring, at);
    }
    await_own_copies();
  }

  ES_FN static void issue_scores(Shared& shared, u32 consumer, Place at, Scores& scores) {
    begin_products();
    ES_UNROLL
    for (int k = 0; k < Statement::kHeadDim; k += 16) {
      wgmma<T>(scores[0], shared.queries.along(consumer * kWgmmaRows, k),
               shared.keys[at.stage].along(0, k), k > 0);
    }
    commit_products();
  }

  ES_FN static void issue_values(Shared& shared, Place at, const Weights& weights,
                                 Softmax& softmax) {
    shared.value_ring.await_full(at);
    begin_products();
    ES_UNROLL
    for (int k = 0; k < TileKeys; k += 16)
      wgmma<T>(softmax.acc[0], weights[k / 16], shared.values[at.stage].down(0, k));
    commit_products();
  }

  ES_FN static void consume(const Sequences& sequences, const Block& block, u32 consumer,
                            Shared& shared, Softmax& softmax) {
    const Turn turn{consumer};
    Span left = block.others;
    Place at;
    Scores scores = {};
    Weights weights;
    float keep[2];

    // This turns a tile's finished scores into weights, and leaves the accumulators alone.
    const auto weigh = [&] {
      hold(scores[0]);
      shared.key_ring.release(at);
      const auto meeting = block.template meet<TileKeys>(left);
      left.first += meeting.count;
      scale(scores, float(sequences.scale));
      meeting.mask(scores);
      ES_UNROLL
      for (int i = 0; i < 2; ++i) keep[i] = softmax.weigh_row(scores, i);
      // This wait also ends a basic block. Otherwise ptxas would move the wait for the values'
      // products above the softmax, which is meant to run during them.
      hold(scores[0]);
      if (left.size() > 0) shared.key_ring.await_full(at.next());
    };
    const auto round_weights = [&] {
      ES_UNROLL
      for (int n = 0; n < TileKeys / 16; ++n) {
        weights[n] =
            generate<4>([&](int i) { return packed<T>(scores[0][2 * n + i / 2] + i % 2 * 2); });
        ES_UNROLL
        for (u32& word : weights[n].lanes) word = pinned(word);
      }
      hold(softmax.acc[0]);
    };

    shared.key_ring.await_full(at);
    issue_scores(shared, consumer, at, scores);
    await_products<0>();
    weigh();
    round_weights();
    if (consumer == 1 && left.size() > 0) turn.pass();
#pragma unroll 1
    while (left.size() > 0) {
      const Place before = at;
      at = at.next();
      turn.await();
      issue_scores(shared, consumer, at, scores);
      issue_values(shared, before, weights, softmax);
      if (consumer == 0 || left.size() > TileKeys) turn.pass();
      await_products<1>();
      weigh();
      await_products<0>();
      hold(softmax.acc[0]);
      shared.value_ring.release(before);
      ES_UNROLL
      for (int i = 0; i < 2; ++i) softmax.rescale_row(i, keep[i]);
      round_weights();
    }
    issue_values(shared, at, weights, softmax);
    await_products<0>();
    hold(softmax.acc[0]);
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared shared;
    const Sequences sequences = Statement::sequences(a);
    const Block block = Block::find(sequences);
    if (block.own.size() == 0) return;
    shared.key_ring.init(kConsumerWarps);
    shared.value_ring.init(kConsumerWarps);
    __syncthreads();
    if (const u32 warpgroup = warpgroup_number(); warpgroup == 2) {
      Budget::as_producer();
      if (block.others.size() > 0) produce(a, sequences, block, shared);
    } else {
      Budget::as_consumer();
      Softmax softmax;
      if (block.others.size() > 0) consume(sequences, block, warpgroup, shared, softmax);
      if (!block.merge(a, softmax)) return;
      softmax.conclude();
      block.run_epilogue(a, sequences.own, shared.results, [&](AccumulatorRow to, int i) {
        Block::put_accumulators(to, 0, softmax.acc, i);
      });
    }
  }
};

}  // namespace espalier::kernels

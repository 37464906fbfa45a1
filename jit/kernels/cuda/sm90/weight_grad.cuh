// A weight's gradient on sm_90, with wgmma. It computes what cuda/weight_grad.cuh does, with the
// same hooks, and that file explains the terms.
//
// The producer (sm90/ring.cuh) lists a round's pairs, and gathers both operands, `BlockK` pairs to
// a stage. Both consumers read every stage, and each has 64 of the tile's 128 outputs. K runs down
// the staged rows, so wgmma transposes both operands.
#pragma once

#include "kernels/cuda/sm90/ring.cuh"
#include "kernels/cuda/sm90/wgmma.cuh"
#include "kernels/cuda/weight_grad.cuh"

namespace espalier::kernels {

template <WeightGradHooks Statement, class Tiles, class T, int Round, int BlockK, int Stages>
struct Sm90WeightGrad {
  static_assert(Tiles::kOuts == 2 * kWgmmaRows);
  using Gradients = PanelTile<T, BlockK, Tiles::kOuts>;
  using Sources = PanelTile<T, BlockK, Tiles::kIns>;
  using GradientLoader = SlabLoader<typename Statement::Gradient, Gradients>;
  using SourceLoader = SlabLoader<typename Statement::Source, Sources>;
  using Place = RingPlace<Stages>;
  static constexpr int kThreads = 3 * kWarpgroupThreads;
  static constexpr Sm90WeightGradLayout kLayout{Tiles::kOuts, Tiles::kIns, BlockK, Stages, Round};

  /// A stage's note. The last one has no pairs.
  enum Note : u32 { kPairs, kEnd };

  struct Shared {
    Gradients* gradients = shared_at<Gradients[Stages], kLayout.gradients>();
    Sources* sources = shared_at<Sources[Stages], kLayout.sources>();
    PairList<Round>& pairs = shared_at<PairList<Round>, kLayout.pairs>();
    Ring<Stages>& ring = shared_at<Ring<Stages>, kLayout.ring>();
  };

  template <class Args>
  ES_FN static void produce(const Args& a, const Tiles& tile, Shared& shared) {
    constexpr bool kCopied = GradientLoader::kDirect || SourceLoader::kDirect;
    constexpr bool kStored = !GradientLoader::kDirect || !SourceLoader::kDirect;
    Place at;
    const auto publish = [&](Note note) {
      if (threadIdx.x == 0) shared.ring.announce(at, note);
      shared.ring.template fill<kCopied, kStored>(at);
      at = at.next();
    };
#pragma unroll 1
    for (i64 first = tile.first; first < tile.last; first += Round) {
      const int count = shared.pairs.list(tile, first, ProducerBarrier());
#pragma unroll 1
      for (int next = 0; next < count; next += BlockK) {
        shared.ring.await_empty(at);
        typename GradientLoader::StepCopies gradients;
        typename SourceLoader::StepCopies sources;
        GradientLoader::start(a, shared.pairs.to + next, count - next, tile.out,
                              shared.gradients[at.stage], gradients);
        SourceLoader::start(a, shared.pairs.from + next, count - next, tile.in,
                            shared.sources[at.stage], sources);
        publish(kPairs);
      }
    }
    shared.ring.await_empty(at);
    publish(kEnd);
    await_own_copies();
  }

  ES_FN static void consume(const Tiles& tile, u32 consumer, Shared& shared) {
    float acc[Tiles::kIns / 8][4] = {};
    hold(acc);
    Place at, before;
#pragma unroll 1
    for (bool first = true;; first = false, before = at, at = at.next()) {
      shared.ring.await_full(at);
      if (shared.ring.note(at) == kEnd) break;
      begin_products();
      ES_UNROLL
      for (int k = 0; k < BlockK; k += 16) {
        wgmma<T, /*Down=*/true>(acc, shared.gradients[at.stage].down(consumer * kWgmmaRows, k),
                                shared.sources[at.stage].down(0, k));
      }
      commit_products();
      await_products<1>();
      if (!first) shared.ring.release(before);
    }
    await_products<0>();
    hold(acc);
    const int out = (threadIdx.x / 32 - 4) * kFragmentRows + lane_number() / 4;
    ES_UNROLL
    for (int i = 0; i < Tiles::kIns / 2; ++i)
      tile.put(tile.tap, out + i % 4 / 2 * 8, i / 4 * 8 + lane_number() % 4 * 2 + i % 2,
               acc[i / 4][i % 4]);
  }

  // The accumulators fit in the registers that every thread starts with.
  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared shared;
    shared.ring.init(kConsumerWarps);
    __syncthreads();
    const Tiles tile(a, blockIdx.x);
    if (const u32 warpgroup = warpgroup_number(); warpgroup == 0) {
      produce(a, tile, shared);
    } else {
      consume(tile, warpgroup - 1, shared);
    }
  }
};

}  // namespace espalier::kernels

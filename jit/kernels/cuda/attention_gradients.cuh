// Attention's backward pass on a GPU, as two kernels that each recompute the scores.
//
// Below, g is the gradient of the result, and δ = g · result for each query. `QueriesPass` keeps a
// block's [q | g] rows, streams the [k | v] rows past them, and gives q's gradient and the softmax
// statistics. `KeysPass` keeps [k | v], streams [q | g] and the statistics, and gives the gradients
// of k and v. Each pass writes only the rows that it keeps, so neither needs atomics. `KeysPass`
// computes the scores transposed, which is the layout that its later GEMMs need.
//
// A streamed tile is read from the first GEMM to the last, so the next tile loads into a second
// pipeline stage meanwhile.
#pragma once

#include "kernels/cuda/attention/block.cuh"

namespace espalier::kernels {

/// A score's gradient (`slopes`) is its softmax weight times (g · v − δ). The gradient of q is thus
/// a softmax-weighted sum, as the forward result is, and the same online softmax computes it. That
/// also yields each query's statistics: its largest score, δ, and log₂ of its total weight.
template <class S, class T, class Block, int Fragments, int TileRows>
struct QueriesPass {
  using Atom = AttentionAtom<T>;
  using Statistics = HeadTile<float, Block::kRows, 1, 4>;
  static constexpr bool kStreamsStatistics = false;

  RunningSoftmax<Fragments, S::kSplit / 8> softmax;
  float deltas[2 * Fragments] = {};

  ES_FN void start(Statistics& statistics) {
    ES_UNROLL
    for (int i = 0; i < 2 * Fragments; ++i) {
      deltas[i] = *statistics.element(Block::first_row() + 8 * i + lane_number() / 4, 0);
    }
  }

  template <class Meeting, class Terms, class Own, class Other>
  ES_FN void add(const Meeting& meeting, const Terms& terms, const Own& own, const Other& other,
                 Statistics&, float by) {
    Spread<Fragments, TileRows / 8> weights = {}, slopes = {};
    Atom::template score<0, S::kHeadDim>(own, Block::first_row(), other, weights);
    Atom::template score<S::kSplit, S::kWidth>(own, Block::first_row(), other, slopes);
    scale(weights, by);
    terms.add_bias(weights);
    terms.drop(slopes);
    meeting.mask(weights);
    softmax.weigh(weights);
    ES_UNROLL
    for (int i = 0; i < 2 * Fragments; ++i) {
      along(slopes, i, [&](int column, float& slope) {
        slope = element(weights, i, column) * (slope - deltas[i]);
      });
    }
    Atom::template gather<0>(slopes, other, softmax.acc);
  }

  ES_FN void conclude(float by) {
    softmax.conclude();
    scale(softmax.acc, by);
  }

  ES_FN void fill(AccumulatorRow to, int i) const {
    Block::put_accumulators(to, 0, softmax.acc, i);
    const Quad statistics{softmax.largest[i], deltas[i], softmax.log_total(i)};
    put(to, S::kSplit + lane_number() % 4 * 4, lane_number() % 4 == 0 ? statistics : Quad{});
  }
};

/// The statistics give each softmax weight from its score alone, so this pass needs no online
/// softmax. If one warp's registers cannot hold both gradients, two partner warps take the same
/// rows: one accumulates the gradient of k, and the other that of v.
template <class S, class T, class Block, int Fragments, int TileRows>
struct KeysPass {
  using Atom = AttentionAtom<T>;
  using Statistics = HeadTile<float, TileRows, 4, 4>;
  static constexpr bool kStreamsStatistics = true;

  static constexpr bool kAlone = Block::kPartners == 1;
  static constexpr int kKeyPieces = S::kSplit / 8, kValuePieces = (S::kPacked - S::kSplit) / 8;
  static constexpr int kOverlap = kAlone ? 0 : smaller(kKeyPieces, kValuePieces);

  float acc[kKeyPieces + kValuePieces - kOverlap][Fragments * 4] = {};

  ES_FN static bool has_keys() { return kAlone || threadIdx.x / 32 % 2 == 0; }
  ES_FN static bool has_values() { return kAlone || !has_keys(); }
  ES_FN auto& of_keys() { return reinterpret_cast<Spread<Fragments, kKeyPieces>&>(acc[0]); }
  ES_FN auto& of_values() {
    return reinterpret_cast<Spread<Fragments, kValuePieces>&>(acc[kKeyPieces - kOverlap]);
  }

  template <class Meeting, class Terms, class Own, class Other>
  ES_FN void add(const Meeting& meeting, const Terms& terms, const Own& own, const Other& other,
                 Statistics& statistics, float by) {
    const auto statistic = [&](int column, int which) {
      return *statistics.element(column + lane_number() % 4 * 2, which);
    };
    Spread<Fragments, TileRows / 8> weights = {}, slopes = {};
    Atom::template score<0, S::kHeadDim>(own, Block::first_row(), other, weights);
    if (has_keys())
      Atom::template score<S::kSplit, S::kWidth>(own, Block::first_row(), other, slopes);
    scale(weights, by);
    terms.add_bias(weights);
    terms.drop(slopes);
    meeting.mask(weights);
    ES_UNROLL
    for (int i = 0; i < 2 * Fragments; ++i) {
      along(weights, i, [&](int column, float& weight) {
        weight = power_of_two(weight - statistic(column, 0) - statistic(column, 2));
        float& slope = element(slopes, i, column);
        slope = weight * (slope - statistic(column, 1));
      });
    }
    terms.drop(weights);
    if (has_values()) Atom::template gather<S::kSplit>(weights, other, of_values());
    if (has_keys()) Atom::template gather<0>(slopes, other, of_keys());
  }

  ES_FN void conclude(float by) {
    if (has_keys()) scale(of_keys(), by);
  }

  ES_FN void fill(AccumulatorRow to, int i) {
    if (has_keys()) Block::put_accumulators(to, 0, of_keys(), i);
    if (has_values()) Block::put_accumulators(to, S::kSplit, of_values(), i);
  }
};

/// Operands are multiplied as `T`. `Stages` is 2 if shared memory has room, and otherwise 1.
template <AttentionHooks Statement, template <class, class, class, int, int> class PassOf, class T,
          int WarpCount, int Fragments, int TileRows, int Stages, int Partners>
struct AttentionGradients {
  using Block = AttentionBlock<Statement, T, WarpCount, Fragments, Partners>;
  using Pass = PassOf<Statement, T, Block, Fragments, TileRows>;
  static constexpr int kThreads = Block::kThreads;
  static constexpr bool kStreamsStatistics = Pass::kStreamsStatistics;

  using OwnTile = HeadTile<T, Block::kRows, Statement::kPacked>;
  using OtherTile = HeadTile<T, TileRows, Statement::kPacked>;
  using StatisticsTiles = typename Pass::Statistics[kStreamsStatistics ? Stages : 1];
  static constexpr AttentionGradientsLayout kLayout{
      sizeof(T),        Statement::kPacked, Statement::kResult, Block::kRows,
      Stages* TileRows, kStreamsStatistics, WarpCount};

  struct Inputs {
    OwnTile& own = shared_at<OwnTile, kLayout.own>();
    OtherTile* others = shared_at<OtherTile[Stages], kLayout.others>();
    StatisticsTiles& statistics = shared_at<StatisticsTiles, kLayout.statistics>();
  };

  template <class Args>
  ES_FN static void stream(const Args& a, const Sequences& sequences, const Block& block,
                           Pass& pass) {
    using Statistics = typename Statement::Statistics;
    const HeadLoader<Statement, kThreads, Args> loader{a, block.head};
    const Inputs in;
    Span left = block.others;
    const auto fetch = [&](int stage) {
      if (left.size() == 0) return;
      loader.template start<typename Statement::Other>(in.others[stage], sequences.other, left);
      if constexpr (kStreamsStatistics) {
        loader.template start<Statistics>(in.statistics[stage], sequences.other, left);
      }
    };
    fetch(0);
    loader.template start<typename Statement::Own>(in.own, sequences.own, block.own);
    if constexpr (!kStreamsStatistics) {
      loader.template start<Statistics>(in.statistics[0], sequences.own, block.own);
      __syncthreads();
      pass.start(in.statistics[0]);
    }
#pragma unroll 1
    for (int stage = 0; left.size() > 0; stage ^= Stages - 1) {
      const auto meeting = block.template meet<TileRows>(left);
      const auto terms = block.terms(a, sequences, left);
      left.first += meeting.count;
      wait_group<0>();
      __syncthreads();
      if constexpr (Stages == 2) fetch(stage ^ 1);
      if (meeting.busy) {
        pass.add(meeting, terms, in.own, in.others[stage],
                 in.statistics[kStreamsStatistics ? stage : 0], float(sequences.scale));
      }
      if constexpr (Stages == 1) {
        __syncthreads();
        fetch(0);
      }
    }
    __syncthreads();
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    auto& results = shared_at<typename Block::Results, kLayout.results>();
    const Sequences sequences = Statement::sequences(a);
    const Block block = Block::find(sequences);
    if (block.own.size() == 0) return;
    Pass pass;
    if (block.others.size() > 0) stream(a, sequences, block, pass);
    pass.conclude(float(sequences.scale) * kNatsPerBit);
    block.run_epilogue(a, sequences.own, results,
                       [&](AccumulatorRow to, int i) { pass.fill(to, i); });
  }
};

}  // namespace espalier::kernels

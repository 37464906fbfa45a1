// The weight gradient of a convolution or a linear layer on a GPU. For each tap (kernel offset):
//
//   weight_gradient[:, tap, :] = Σ over the tap's pairs of gradient[to]ᵀ · source[from]
//
// A pair is a source row and the result row that reads it through the tap, so this is a GEMM whose
// K dimension is the pairs. A block computes one tile of outputs by inputs, for one tap and one
// split-K range of positions (see kernels/weight_grad.hpp). A later kernel adds up the splits.
//
// The block takes its positions in rounds of `Round`. It first compacts the round's pairs into a
// list, so that absent neighbours cost no arithmetic. It then gathers both operands, `BlockK` pairs
// at a time, through a ring of pipeline stages like that of cuda/gather_gemm.cuh.
#pragma once

#include "kernels/cuda/gemm/half_mma_atom.cuh"
#include "kernels/cuda/gemm/loader.cuh"
#include "kernels/weight_grad.hpp"

namespace espalier::kernels {

/// One operand's pipeline stage: `BlockK` gathered rows, cut to the block's columns.
template <class T, int BlockK, int Columns>
struct Slab {
  using Element = T;
  static constexpr int kRows = BlockK, kColumns = Columns;
  static constexpr int kPerChunk = sizeof(Chunk) / sizeof(T), kChunks = Columns / kPerChunk;
  static constexpr int kPitch = slab_pitch(kChunks);
  /// Rows avoid bank conflicts by padding, or else by a swizzle.
  static constexpr bool kSwizzled = kPitch == kChunks;
  static_assert(!kSwizzled || kChunks == 4);
  Chunk rows[BlockK][kPitch];

  ES_FN static u32 place(u32 row, u32 chunk) { return kSwizzled ? chunk ^ row / 2 % 4 : chunk; }

  /// The shared-memory address of a chunk of row `row + down`, where `down` is a multiple of 8.
  ES_FN u32 address(u32 row, u32 chunk, int down = 0) const {
    return shared_address(&rows[row][place(row, chunk)]) + down * kPitch * sizeof(Chunk);
  }
  ES_FN T* element(u32 row, u32 column) {
    return reinterpret_cast<T*>(&rows[row][place(row, column / kPerChunk)]) + column % kPerChunk;
  }
};

/// Fills a stage of one operand, by async copies or through its prologue.
template <class Side, class Tile>
struct SlabLoader {
  using T = typename Tile::Element;
  static constexpr int kRows = Tile::kRows, kChunks = Tile::kChunks, kPerChunk = Tile::kPerChunk;
  static constexpr bool kDirect =
      Side::kStored && (Side::kWidth > 0 ? Side::kWidth : Side::kRun) % kPerChunk == 0;
  using StepCopies = AsyncCopies<kRows * kChunks, kWeightGradThreads>;

  /// Row i is the operand's row `listed[i]`, or zeros if i ≥ `count`.
  template <class Args>
  ES_FN static void start(const Args& a, const int* listed, int count, int first_column, Tile& to,
                          StepCopies& copies) {
    if constexpr (kDirect) {
      deal<kRows * kChunks, kWeightGradThreads>([&](int turn, int first) {
        const int i = (first + threadIdx.x) / kChunks, chunk = (first + threadIdx.x) % kChunks;
        const int column = first_column + chunk * kPerChunk;
        const bool present = i < count && column < Side::width(a);
        const T* from = static_cast<const T*>(Side::stored(a));
        if (present) from += i64(listed[i]) * Side::width(a) + column;
        copies.start(turn, to.address(i, chunk), from, present);
      });
    } else {
      constexpr int kRun = Side::kRun, kGroupSize = smaller(Tile::kColumns / kRun, 32);
      constexpr int kPiece = smaller(kRun, kPerChunk);
#pragma unroll 1
      for (int i = threadIdx.x / kGroupSize; i < kRows; i += kWeightGradThreads / kGroupSize) {
#pragma unroll 1
        for (int at = threadIdx.x % kGroupSize * kRun; at < Tile::kColumns;
             at += kGroupSize * kRun) {
          Vec<T, kRun> values;
          const int column = first_column + at;
          run_prologue<Side, kGroupSize>(
              a, i < count ? listed[i] : -1, column,
              Narrowed<T, kRun>{values, i < count && column < Side::width(a)});
          ES_UNROLL
          for (int first = 0; first < kRun; first += kPiece) {
            *reinterpret_cast<Vec<T, kPiece>*>(to.element(i, at + first)) =
                generate<kPiece>([&](int lane) { return values.lanes[first + lane]; });
          }
        }
      }
    }
  }

  ES_FN static void commit(StepCopies& copies) {
    if constexpr (kDirect) copies.commit();
  }
};

/// The pairs of one round, in the order of their positions.
template <int Round>
struct PairList {
  /// Pair i is source row `from[i]` and result row `to[i]`.
  int from[Round], to[Round];
  int of_warp[kWeightGradThreads / 32];

  /// Lists those of the positions from `first`, and returns how many there are. It ends in a
  /// barrier.
  template <class Tiles, class Barrier = BlockBarrier>
  ES_FN int list(const Tiles& tile, i64 first, Barrier barrier = {}) {
    constexpr int kTurns = Round / kWeightGradThreads;
    const int warp = threadIdx.x / 32;
    first += warp * 32 * kTurns + lane_number();
    int sources[kTurns], own = 0;
    ES_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      const i64 position = first + 32 * turn;
      sources[turn] = position < tile.last ? tile.source_at(tile.tap, position) : -1;
    }
    ES_UNROLL
    for (const int source : sources) own += __popc(__ballot_sync(~0u, source >= 0));
    if (lane_number() == 0) of_warp[warp] = own;
    barrier();
    int count = 0, place = 0;
    ES_UNROLL
    for (int other = 0; other < kWeightGradThreads / 32; ++other) {
      if (other == warp) place = count;
      count += of_warp[other];
    }
    ES_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      const u32 present = __ballot_sync(~0u, sources[turn] >= 0);
      if (sources[turn] >= 0) {
        const int at = place + __popc(present & ((1u << lane_number()) - 1));
        from[at] = sources[turn];
        to[at] = tile.row_at(first + 32 * turn);
      }
      place += __popc(present);
    }
    barrier();
    return count;
  }
};

/// Stands for float32 operands that are multiplied on tensor cores.
struct Tf32 {};

/// The accumulators on tensor cores. Each warp has a quarter of the tile. K runs
/// down the rows of both staged operands, so `ldmatrix` transposes both.
template <class T, int Outs, int Ins>
struct WeightGradAccumulators {
  float acc[Outs / 32][Ins / 16][4] = {};

  ES_FN static int first_out() { return threadIdx.x / 64 * (Outs / 2); }
  ES_FN static int first_in() { return threadIdx.x / 32 % 2 * (Ins / 2); }

  template <class Gradients, class Sources>
  ES_FN void add(const Gradients& gradients, const Sources& sources) {
    if constexpr (is_same<T, Tf32>) {
      add_tf32(gradients, sources);
    } else {
      add_halves(gradients, sources);
    }
  }

  /// `ldmatrix` cannot transpose floats, so each thread loads its own elements.
  template <class Gradients, class Sources>
  ES_FN void add_tf32(const Gradients& gradients, const Sources& sources) {
    // A thread's two values of k are adjacent rows, which a pitch of four floats puts in other
    // banks.
    const auto element = [](const auto& slab, int k, int column) {
      return to_tf32(reinterpret_cast<const u32*>(
          slab.rows[k + lane_number() % 4 * 2])[column + lane_number() / 4]);
    };
    ES_UNROLL
    for (int k = 0; k < Sources::kRows; k += 8) {
      u32 b[Ins / 16][2];
      ES_UNROLL
      for (int i = 0; i < Ins / 8; ++i)
        b[i / 2][i % 2] = element(sources, k + i % 2, first_in() + i / 2 * 8);
      ES_UNROLL
      for (int m = 0; m < Outs / 32; ++m) {
        const Chunk a = generate<4>(
            [&](int i) { return element(gradients, k + i / 2, first_out() + 16 * m + i % 2 * 8); });
        ES_UNROLL
        for (int n = 0; n < Ins / 16; ++n) mma<float>(acc[m][n], a.lanes, b[n]);
      }
    }
  }

  template <class Gradients, class Sources>
  ES_FN void add_halves(const Gradients& gradients, const Sources& sources) {
    const u32 lane = lane_number();
    ES_UNROLL
    for (int k = 0; k < Sources::kRows; k += 16) {
      Chunk b[Ins / 32];
      ES_UNROLL
      for (int n = 0; n < Ins / 32; ++n) {
        b[n] =
            load_matrices<true>(sources.address(lane % 16, first_in() / 8 + 2 * n + lane / 16, k));
      }
      ES_UNROLL
      for (int m = 0; m < Outs / 32; ++m) {
        const Chunk a = load_matrices<true>(
            gradients.address(lane / 16 * 8 + lane % 8, first_out() / 8 + 2 * m + lane / 8 % 2, k));
        ES_UNROLL
        for (int n = 0; n < Ins / 16; ++n) mma<T>(acc[m][n], a.lanes, b[n / 2].lanes + n % 2 * 2);
      }
    }
  }

  template <class F>
  ES_FN void for_each(F f) const {
    ES_UNROLL
    for (int m = 0; m < Outs / 32; ++m) {
      ES_UNROLL
      for (int i = 0; i < Ins / 4; ++i) {
        f(first_out() + 16 * m + i % 4 / 2 * 8 + lane_number() / 4,
          first_in() + i / 4 * 8 + lane_number() % 4 * 2 + i % 2, acc[m][i / 4][i % 4]);
      }
    }
  }
};

/// The accumulators for float32, on FMAs. A thread has two of every 32 outputs by four of every 32
/// inputs.
template <int Outs, int Ins>
struct WeightGradAccumulators<float, Outs, Ins> {
  using Pair = Vec<float, 2>;
  float acc[Outs / 16][Ins / 8] = {};

  template <class Gradients, class Sources>
  ES_FN void add(const Gradients& gradients, const Sources& sources) {
    static_assert(!Gradients::kSwizzled && !Sources::kSwizzled);
#pragma unroll 4
    for (int k = 0; k < Sources::kRows; ++k) {
      Quad b[Ins / 32];
      ES_UNROLL
      for (int n = 0; n < Ins / 32; ++n)
        b[n] = reinterpret_cast<const Quad*>(sources.rows[k])[8 * n + threadIdx.x % 8];
      ES_UNROLL
      for (int m = 0; m < Outs / 32; ++m) {
        const Pair a = reinterpret_cast<const Pair*>(gradients.rows[k])[16 * m + threadIdx.x / 8];
        ES_UNROLL
        for (int i = 0; i < Ins / 4; ++i) {
          float& sum = acc[2 * m + i % 2][i / 2];
          sum = fma(a.lanes[i % 2], b[i / 8].lanes[i / 2 % 4], sum);
        }
      }
    }
  }

  template <class F>
  ES_FN void for_each(F f) const {
    ES_UNROLL
    for (int m = 0; m < Outs / 16; ++m) {
      ES_UNROLL
      for (int n = 0; n < Ins / 8; ++n) {
        f(m / 2 * 32 + threadIdx.x / 8 * 2 + m % 2, n / 4 * 32 + threadIdx.x % 8 * 4 + n % 4,
          acc[m][n]);
      }
    }
  }
};

template <WeightGradHooks Statement, class Tiles, class T, int Round, int BlockK, int Stages,
          class Multiplied = T>
struct WeightGrad {
  static constexpr int kThreads = kWeightGradThreads;
  using Gradients = Slab<T, BlockK, Tiles::kOuts>;
  using Sources = Slab<T, BlockK, Tiles::kIns>;
  using GradientLoader = SlabLoader<typename Statement::Gradient, Gradients>;
  using SourceLoader = SlabLoader<typename Statement::Source, Sources>;

  static constexpr WeightGradLayout kLayout{sizeof(T), Tiles::kOuts, Tiles::kIns,
                                            BlockK,    Stages,       Round};

  struct Shared {
    Gradients* gradients = shared_at<Gradients[Stages], kLayout.gradients>();
    Sources* sources = shared_at<Sources[Stages], kLayout.sources>();
    PairList<Round>& pairs = shared_at<PairList<Round>, kLayout.pairs>();
  };

  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared shared;
    const Tiles tile(a, blockIdx.x);
    WeightGradAccumulators<Multiplied, Tiles::kOuts, Tiles::kIns> acc;
#pragma unroll 1
    for (i64 first = tile.first; first < tile.last; first += Round) {
      const int count = shared.pairs.list(tile, first), steps = pieces(count, BlockK);
      // The first `Stages` - 1 iterations only load. Each later one refills the stage that the
      // previous iteration multiplied, which is safe after the barrier.
      int slot = 0;
#pragma unroll 1
      for (int step = 1 - Stages; step < steps && count > 0; ++step) {
        wait_group<Stages - 2>();
        __syncthreads();
        typename GradientLoader::StepCopies gradients;
        typename SourceLoader::StepCopies sources;
        const int next = (step + Stages - 1) * BlockK;
        if (next < count) {
          GradientLoader::start(a, shared.pairs.to + next, count - next, tile.out,
                                shared.gradients[slot], gradients);
          SourceLoader::start(a, shared.pairs.from + next, count - next, tile.in,
                              shared.sources[slot], sources);
        }
        commit_group();
        slot = slot + 1 < Stages ? slot + 1 : 0;
        if (step >= 0) acc.add(shared.gradients[slot], shared.sources[slot]);
        if (next < count) {
          GradientLoader::commit(gradients);
          SourceLoader::commit(sources);
        }
      }
    }
    acc.for_each([&](int out, int in, float sum) { tile.put(tile.tap, out, in, sum); });
  }
};

}  // namespace espalier::kernels

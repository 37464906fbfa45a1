// Filling a product's stages. Weights are copied. Source rows are copied too if they are stored as
// the engine reads them, and otherwise they pass through the prologue.
#pragma once

#include "kernels/cuda/gemm/stage.cuh"

namespace espalier::kernels {

/// Where a prologue leaves a run, in the type that the engine multiplies.
template <class T, int Lanes>
struct Narrowed {
  Vec<T, Lanes>& values;
  bool present;
};

/// Zeros are chosen, not multiplied in, so whatever the prologue made of an absent row is gone.
template <class T, int Lanes, class X>
ES_FN void stage(Narrowed<T, Lanes> to, Run<Lanes>, const X& value) {
  to.values = generate<Lanes>([&](int i) { return narrow<T>(to.present ? lane(value, i) : 0); });
}

/// For one panel of one band, and one round of taps. A prologue takes `Lanes` columns to a thread.
template <class Statement, class Stage, int Threads, int Lanes>
class Loader {
  using T = typename Stage::Element;
  static constexpr int kBands = Statement::kBands, kIn = Statement::kIn / kBands;
  static constexpr int kBlockK = Stage::kBlockK, kChunks = Stage::kChunks;
  static constexpr int kRowChunks = Stage::kRows * kChunks, kWeightChunks = Stage::kWeightChunks;

 public:
  static constexpr int kSlices = pieces(kIn, kBlockK);
  static constexpr int kTilesN = pieces(Statement::kOut / kBands, Stage::kBlockN);

  /// One step's copies.
  struct StepCopies {
    AsyncCopies<kRowChunks, Threads> rows;
    AsyncCopies<kWeightChunks, Threads> weights;

    ES_FN void commit() {
      weights.commit();
      if constexpr (Statement::kDirect) rows.commit();
    }
  };

  template <class Args>
  ES_FN Loader(const Args& a, int band, int block_n, int first_tap) : band_start_(band * kIn) {
    const Operands operands = Statement::operands(a);
    const i64 slab = (i64(first_tap) * kBands + band) * kTilesN + block_n;
    weights_ = pinned(static_cast<const Chunk*>(operands.weight) + slab * kSlices * kWeightChunks +
                      threadIdx.x);
    if constexpr (Statement::kDirect) {
      input_ = pinned(static_cast<const T*>(operands.input) + band_start_ + own_column());
    }
  }

  /// What follows an 8-bit weight: the sum of each column of the panel, for one tap.
  template <class Args>
  ES_FN static const int* totals(const Args& a, int tap, int band, int block_n) {
    constexpr i64 kAll = i64(Statement::kTaps) * kBands * kTilesN * kSlices * kWeightChunks;
    const auto* end = static_cast<const Chunk*>(Statement::operands(a).weight) + kAll;
    return reinterpret_cast<const int*>(end) +
           ((i64(tap) * kBands + band) * kTilesN + block_n) * Stage::kBlockN;
  }

  /// Starts a slice for the round's `tap`, whose source rows are `sources`, on its way to a stage.
  template <class Args>
  ES_FN void start(const Args& a, int tap, int slice, const int* sources, Stage& to,
                   StepCopies& copies) const {
    if constexpr (Statement::kDirect) copy_rows(slice * kBlockK, sources, to, copies);
    const Chunk* from = weights_ + (i64(tap) * kBands * kTilesN * kSlices + slice) * kWeightChunks;
    const u32 target = shared_address(to.weights) + weights_at_;
    deal<kWeightChunks, Threads>([&](int turn, int first) {
      copies.weights.start(turn, target + first * sizeof(Chunk), from + first);
    });
    if constexpr (!Statement::kDirect) compute_rows(a, slice * kBlockK, sources, to);
  }

 private:
  ES_FN static int own_column() { return threadIdx.x % kChunks * Stage::kPerChunk; }

  ES_FN void copy_rows(int column, const int* sources, Stage& to, StepCopies& copies) const {
    int from[pieces(kRowChunks, Threads)];
    deal<kRowChunks, Threads>(
        [&](int turn, int first) { from[turn] = (sources + row_)[first / kChunks]; });
    const bool inside = kIn % kBlockK == 0 || column + own_column() < kIn;
    const char* input = reinterpret_cast<const char*>(pinned(input_ + column));
    deal<kRowChunks, Threads>([&](int turn, int first) {
      copies.rows.start(turn, shared_address(to.rows) + Stage::moved(rows_at_, first),
                        input + from[turn] * i64(Statement::kIn * sizeof(T)),
                        from[turn] >= 0 && inside);
    });
  }

  template <class Args>
  ES_FN void compute_rows(const Args& a, int first_column, const int* sources, Stage& to) const {
    constexpr int kGroupSize = kBlockK / Lanes, kThreadGroups = Threads / kGroupSize,
                  kRows = Stage::kRows;
    // Nothing is stored until a batch is done, since no load could be moved ahead of a store.
    constexpr int kBatch = smaller(Statement::kLightPrologue ? 4 : 1, pieces(kRows, kThreadGroups));
    const u32 at = threadIdx.x % kGroupSize * Lanes;
    const int column = first_column + at;
#pragma unroll 1
    for (u32 first = threadIdx.x / kGroupSize; first < kRows; first += kBatch * kThreadGroups) {
      const auto exists = [&](int i) {
        return kRows % (kBatch * kThreadGroups) == 0 || first + i * kThreadGroups < kRows;
      };
      Vec<T, Lanes> values[kBatch];
      ES_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        const int source = exists(i) ? sources[first + i * kThreadGroups] : -1;
        run_prologue<Statement, kGroupSize>(
            a, source, band_start_ + column,
            Narrowed<T, Lanes>{values[i], source >= 0 && column < kIn});
      }
      ES_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (exists(i)) to.put(first + i * kThreadGroups, at, values[i]);
      }
    }
  }

  int band_start_;
  // This thread's first chunks: where they come from, and their bytes into a stage's arrays.
  const Chunk* weights_;
  const T* input_;
  u32 row_ = pinned(threadIdx.x / kChunks);
  u32 rows_at_ = pinned(Stage::place(threadIdx.x) * sizeof(Chunk));
  u32 weights_at_ = pinned(threadIdx.x * sizeof(Chunk));
};

}  // namespace espalier::kernels

// Fills the stages of the GEMM's pipeline. Weights always arrive by async copy. Source rows do too
// if memory already holds them as the MMA atom reads them (`Statement::kDirect`). Otherwise the
// threads compute them with the prologue, and store them to the stage.
#pragma once

#include "kernels/cuda/gemm/stage.cuh"

namespace espalier::kernels {

/// A prologue's sink that converts a run of values to `T`, the type that the MMA atom multiplies.
template <class T, int Lanes>
struct Narrowed {
  Vec<T, Lanes>& values;
  bool present;
};

/// An absent row becomes zeros by a select. Multiplying by zero would keep a NaN or an infinity.
template <class T, int Lanes, class X>
ES_FN void stage(Narrowed<T, Lanes> to, Run<Lanes>, const X& value) {
  to.values = generate<Lanes>([&](int i) { return narrow<T>(to.present ? lane(value, i) : 0); });
}

/// Loads the steps of one round of taps, for one column tile of one band. Each thread takes `Lanes`
/// columns through the prologue.
template <class Statement, class Stage, int Threads, int Lanes>
class Loader {
  using T = typename Stage::Element;
  static constexpr int kBands = Statement::kBands;
  static constexpr int kBlockK = Stage::kBlockK, kChunks = Stage::kChunks;
  static constexpr int kRowChunks = Stage::kRows * kChunks, kWeightChunks = Stage::kWeightChunks;

 public:
  /// These are constants, unless the width is an argument.
  template <class Args>
  ES_FN static int slices(const Args& a) {
    return pieces(Statement::in(a) / kBands, kBlockK);
  }
  template <class Args>
  ES_FN static int tiles_n(const Args& a) {
    return pieces(Statement::out(a) / kBands, Stage::kBlockN);
  }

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
  ES_FN Loader(const Args& a, int band, int tile_n, int first_tap)
      : in_(Statement::in(a) / kBands),
        tap_slices_(kBands * tiles_n(a) * slices(a)),
        band_start_(band * in_) {
    const Operands operands = Statement::operands(a);
    const i64 slab = (i64(first_tap) * kBands + band) * tiles_n(a) + tile_n;
    weights_ = pinned(static_cast<const Chunk*>(operands.weight) +
                      slab * slices(a) * kWeightChunks + threadIdx.x);
    if constexpr (Statement::kDirect) {
      input_ = pinned(static_cast<const T*>(operands.input) + band_start_ + own_column());
    }
  }

  /// The sum of each weight column of this column tile, for one tap. These sums are stored after a
  /// packed 8-bit weight, for the zero-point correction.
  template <class Args>
  ES_FN static const int* totals(const Args& a, int tap, int band, int tile_n) {
    const i64 all = i64(Statement::kTaps) * kBands * tiles_n(a) * slices(a) * kWeightChunks;
    const auto* end = static_cast<const Chunk*>(Statement::operands(a).weight) + all;
    return reinterpret_cast<const int*>(end) +
           ((i64(tap) * kBands + band) * tiles_n(a) + tile_n) * Stage::kBlockN;
  }

  /// Starts loading one step into the stage `to`. `tap` counts from the start of the round, and
  /// `sources` has that tap's source row for each row of the tile.
  template <class Args>
  ES_FN void start(const Args& a, int tap, int slice, const int* sources, Stage& to,
                   StepCopies& copies) const {
    if constexpr (Statement::kDirect) copy_rows(slice * kBlockK, sources, to, copies);
    const Chunk* from = weights(tap, slice);
    const u32 target = shared_address(to.weights) + weights_at_;
    deal<kWeightChunks, Threads>([&](int turn, int first) {
      copies.weights.start(turn, target + first * sizeof(Chunk), from + first);
    });
    if constexpr (!Statement::kDirect) compute_rows(a, slice * kBlockK, sources, to);
  }

  /// The same for the rows alone, from sm_80.
  template <class Args>
  ES_FN void start_rows(const Args& a, int slice, const int* sources, Stage& to) const {
    if constexpr (StepCopies copies; Statement::kDirect) {
      copy_rows(slice * kBlockK, sources, to, copies);
    } else {
      compute_rows(a, slice * kBlockK, sources, to);
    }
  }

  /// This thread's first chunk of a step's weights. Thread 0 has their start.
  ES_FN const Chunk* weights(int tap, int slice) const {
    return weights_ + (i64(tap) * tap_slices_ + slice) * kWeightChunks;
  }

 private:
  ES_FN static int own_column() { return threadIdx.x % kChunks * Stage::kPerChunk; }

  ES_FN void copy_rows(int column, const int* sources, Stage& to, StepCopies& copies) const {
    int from[pieces(kRowChunks, Threads)];
    deal<kRowChunks, Threads>(
        [&](int turn, int first) { from[turn] = (sources + row_)[first / kChunks]; });
    const bool inside = in_ % kBlockK == 0 || column + own_column() < in_;
    const char* input = reinterpret_cast<const char*>(pinned(input_ + column));
    deal<kRowChunks, Threads>([&](int turn, int first) {
      copies.rows.start(turn, shared_address(to.rows) + Stage::moved(rows_at_, first),
                        input + from[turn] * i64(in_ * kBands * sizeof(T)),
                        from[turn] >= 0 && inside);
    });
  }

  template <class Args>
  ES_FN void compute_rows(const Args& a, int first_column, const int* sources, Stage& to) const {
    constexpr int kGroupSize = kBlockK / Lanes, kThreadGroups = Threads / kGroupSize,
                  kRows = Stage::kRows;
    // Rows are computed in batches and stored afterwards, because the compiler cannot move one
    // row's loads ahead of another row's store.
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
            Narrowed<T, Lanes>{values[i], source >= 0 && column < in_});
      }
      ES_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (exists(i)) to.put(first + i * kThreadGroups, at, values[i]);
      }
    }
  }

  /// A band's inputs, the steps of all the weight's tiles for one tap, and this band's first input.
  int in_, tap_slices_, band_start_;
  // For this thread's first chunks: their global addresses, their row, and their byte offsets in a
  // stage's arrays.
  const Chunk* weights_;
  const T* input_;
  u32 row_ = pinned(threadIdx.x / kChunks);
  u32 rows_at_ = pinned(Stage::place(threadIdx.x) * sizeof(Chunk));
  u32 weights_at_ = pinned(threadIdx.x * sizeof(Chunk));
};

}  // namespace espalier::kernels

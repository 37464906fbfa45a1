// Depthwise convolution on a GPU. Each column has its own weight for each tap, so there is no
// matrix product and nothing to stage: a prologue's values go straight into a thread's sums.
#pragma once

#include "kernels/cuda/product/sums.cuh"

namespace espalier::kernels {

template <int Lanes>
struct Weighted {
  Vec<float, Lanes>& sums;
  const Vec<float, Lanes>& weights;
  bool present;
};

template <int Lanes, class X>
ES_FN void stage(Weighted<Lanes> to, Run<Lanes>, const X& value) {
  ES_UNROLL
  for (int i = 0; i < Lanes; ++i) {
    float& sum = to.sums.lanes[i];
    sum = to.present ? fma(float(lane(value, i)), to.weights.lanes[i], sum) : sum;
  }
}

/// A block takes `Rows` positions by `Panel` columns. A team takes `OwnRows` of them together, so
/// that their loads overlap and they share the weights.
template <class Statement, int Rows, int Panel, int OwnRows, int Lanes, int TeamSize, int Bytes>
struct Depthwise {
  static constexpr int kTeams = Rows / OwnRows, kThreads = kTeams * TeamSize;
  static constexpr int kWidth = Statement::kOut, kPanels = pieces(kWidth, Panel);

  using TileTaps = Taps<Statement, Rows>;

  struct Shared {
    Sums<Rows, Panel, kThreads> sums;
    TileTaps taps;
    int results[Rows];
  };

  /// Adds the `present` taps of a round to this thread's run at `column`, in each of its rows.
  template <class Args>
  ES_FN static void add_run(const Args& a, int first_tap, u32 present, int first, int column,
                            Shared& shared) {
    const u32 first_row = threadIdx.x / TeamSize;
    const auto sums_of = [&](int i) { return shared.sums.row(first_row + i * kTeams, first); };
    Vec<float, Lanes> sums[OwnRows];
    ES_UNROLL
    for (int i = 0; i < OwnRows; ++i) {
      sums[i] = load_if(first_tap > 0, sums_of(i), Run<Lanes>{column});
    }
#pragma unroll 1
    for (; present != 0; present &= present - 1) {
      const int tap = __ffs(present) - 1;
      const float* packed = static_cast<const float*>(Statement::operands(a).weight);
      const auto weights =
          load(packed + i64(first_tap + tap) * kPanels * Panel, Run<Lanes>{column});
      ES_UNROLL
      for (int i = 0; i < OwnRows; ++i) {
        const int source = shared.taps.sources[tap][first_row + i * kTeams];
        run_prologue<Statement, TeamSize>(a, source, column,
                                          Weighted<Lanes>{sums[i], weights, source >= 0});
      }
    }
    ES_UNROLL
    for (int i = 0; i < OwnRows; ++i) put(sums_of(i), column, sums[i]);
  }

  template <class Args>
  ES_FN static void run(const Args& a) {
    Shared& shared = shared_as<Shared, Bytes>();
    const i64 first = i64(blockIdx.x / kPanels) * Rows;
    const int first_column = blockIdx.x % kPanels * Panel;
    const Team<TeamSize> team{first_column, first_column + Panel};
    const int rows = list_results<Statement>(a, first, shared.results);
#pragma unroll 1
    for (int tap = 0; tap < Statement::kTaps; tap += TileTaps::kRound) {
      const u32 present = shared.taps.find(a, first, tap);
#pragma unroll 1
      for (int at = team.first; at < smaller(team.last, kWidth); at += TeamSize * Lanes) {
        add_run(a, tap, present, team.first, at + team.rank() * Lanes, shared);
      }
      __syncthreads();
    }
    shared.sums.template finish<Statement>(a, shared.results, rows, team);
  }
};

}  // namespace espalier::kernels

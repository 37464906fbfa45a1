// Depthwise convolution on the CPU. Each column has its own weight for each tap (kernel offset), so
// there is no matrix product, and the kernel computes one result row at a time. It lists the taps
// that the row has in the index map, runs the prologue on each of their source rows, multiplies the
// values straight into one row of accumulators, and runs the epilogue on that row.
#pragma once

#include "kernels/cpu/rows.hpp"

namespace espalier::kernels {

/// A prologue's sink that adds value × weight to `acc`. Both rows are padded to whole vectors.
struct Weighted {
  float* acc;
  const float* weights;
};

template <int Count, class X>
ES_FN void stage(Weighted to, Run<kLanes, Count> run, X value) {
  const Vec<float> weights = read<float, kLanes>(to.weights + run.at);
  const Vec<float> acc = read<float, kLanes>(to.acc + run.at);
  write<kLanes>(to.acc + run.at, fma(all<Vec<float>>(value), weights, acc));
}

template <GemmHooks Statement, int TileRows>
struct Depthwise {
  static constexpr int kTaps = Statement::kTaps;
  static constexpr int kPitch = (Statement::kOut + kLanes - 1) / kLanes * kLanes;

  struct Scratch {
    float acc[kPitch];
    int from[kTaps], taps[kTaps];
  };

  /// Lists a position's sources with no branch, since which are present cannot be predicted.
  template <class Args>
  ES_FN static int list_taps(const Args& a, i64 position, Scratch& s) {
    const Operands operands = Statement::operands(a);
    int count = 0;
    for (int tap = 0; tap < kTaps; ++tap) {
      const int source = mapped_source<Statement>(operands, a.rows, tap, position);
      s.from[count] = source;
      s.taps[count] = tap;
      count += source >= 0;
    }
    return count;
  }

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void* scratch) {
    Scratch& s = *static_cast<Scratch*>(scratch);
    const Operands operands = Statement::operands(a);
    const auto* weights = static_cast<const float*>(operands.weight);
    const i64 last = smaller(a.rows, (block + 1) * TileRows);
    for (i64 position = block * TileRows; position < last; ++position) {
      const int count = list_taps(a, position, s);
      __builtin_memset(s.acc, 0, sizeof s.acc);
      for (int i = 0; i < count; ++i) {
        Statement::prologue(a, s.from[i], ThreadGroup{},
                            Weighted{s.acc, weights + i64(s.taps[i]) * kPitch});
      }
      const i64 row = Statement::kOrdered ? operands.order[position] : position;
      Statement::epilogue(a, row, ThreadGroup{}, s.acc);
    }
  }
};

}  // namespace espalier::kernels

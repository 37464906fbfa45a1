// A product of two float matrices for each item of a batch, on the CPU. No size is compiled in.
//
// A block (one call of the kernel, on one thread) packs a few columns of one item's right factor,
// as a weight would be packed, and multiplies a range of the left factor's rows by those.
#pragma once

#include "kernels/batched_arguments.hpp"
#include "kernels/cpu/dense.hpp"

namespace espalier::kernels {

template <int BlockRows, int Vectors>
struct Batched {
  using Args = BatchedArguments;
  using Gemm = Dense<0, 0, BlockRows, Vectors, 0, false, true, void, FloatTerms>;
  static constexpr int kBlockN = Gemm::kBlockN;

  /// Copies `count` floats of a row of `kBlockN`.
  ES_FN static void copy(float* to, const float* from, int count) {
    if (count == kBlockN) return void(__builtin_memcpy(to, from, sizeof(float) * kBlockN));
    for (int c = 0; c < count; ++c) to[c] = from[c];
  }

  ES_FN static void run(const Args& a, i64 block, void* scratch) {
    const i64 panels = (a.n + kBlockN - 1) / kBlockN,
              ranges = (a.m + Args::kRange - 1) / Args::kRange;
    const i64 column = block % panels * kBlockN, item = block / panels / ranges;
    const i64 first = block / panels % ranges * Args::kRange,
              last = smaller(first + Args::kRange, a.m);
    const int columns = int(smaller<i64>(a.n - column, kBlockN));

    float *const acc = static_cast<float*>(scratch), *const packed =
                                                         acc + Args::kTileRows * kBlockN;
    if (columns < kBlockN) __builtin_memset(packed, 0, sizeof(float) * a.k * kBlockN);
    for (i64 k = 0; k < a.k; ++k)
      copy(packed + k * kBlockN, a.right + (item * a.k + k) * a.n + column, columns);

    const DenseSizes sizes{int(a.k), 256, a.k, kBlockN};
    for (i64 top = item * a.m + first; top < item * a.m + last; top += Args::kTileRows) {
      const int rows = int(smaller(item * a.m + last - top, Args::kTileRows));
      Gemm::template multiply<0, kBlockN>(a.left + top * a.k, rows, packed, acc, expect_nothing, 0,
                                          kBlockN, sizes);
      for (int r = 0; r < rows; ++r)
        copy(a.result + (top + r) * a.n + column, acc + r * kBlockN, columns);
    }
  }
};

}  // namespace espalier::kernels

// The MMA atom for 8-bit operands: `mma.sync`, with int32 accumulators. A 16-byte chunk holds 16
// inputs instead of 8 halves, and otherwise the fragments are laid out as for the half types. The
// extra methods apply the correction for the source's zero point.
#pragma once

#include "kernels/cuda/gemm/half_mma_atom.cuh"

namespace espalier::kernels {

template <class Stage, int Down, int Across>
struct Int8MmaAtom : HalfMmaAtom<Stage, Down, Across, int> {
  using W = Warps<Stage, Down, Across>;

  /// Adds `term(tap, column)` to each row's accumulators, for each tap that the row has. This is
  /// itself a matrix product, of 0/1 flags [rows, taps] by terms [taps, columns], so it runs on the
  /// tensor cores. They take 8-bit operands, so each 32-bit term is split into four bytes.
  template <class Term>
  ES_FN void add_per_tap(const u32* taps_of_row, Term term) {
    // A lane has four taps in each half of a fragment.
    const auto own_tap = [](int i) { return int(i / 4 * 16 + lane_number() % 4 * 4 + i % 4); };
    u32 flags[W::kFragments][4];
    ES_UNROLL
    for (int i = 0; i < 4 * W::kFragments; ++i) {
      const u32 four = taps_of_row[W::own_row(i / 4, i % 2)] >> own_tap(i % 4 / 2 * 4) & 15;
      flags[i / 4][i % 4] = four * 0x204081 & 0x1010101;  // Each bit goes to a byte.
    }
    ES_UNROLL
    for (int n = 0; n < W::kColumns / 8; ++n) {
      u32 digits[4][2] = {};
      ES_UNROLL
      for (int i = 0; i < 8; ++i) {
        // These bytes are the term's digits in base 256, each from -128 to 127.
        const u32 bytes =
            (term(own_tap(i), W::first_column() + 8 * n + lane_number() / 4) + 0x80808080) ^
            0x80808080;
        ES_UNROLL
        for (int d = 0; d < 4; ++d) digits[d][i / 4] |= (bytes >> 8 * d & 255) << i % 4 * 8;
      }
      ES_UNROLL
      for (int i = 0; i < 4 * W::kFragments; ++i) {
        const int m = i / 4, d = i % 4;
        int part[4] = {};
        mma<typename Stage::Element>(part, flags[m], digits[d]);
        ES_UNROLL
        for (int e = 0; e < 4; ++e) add(this->acc[m][n][e], u32(part[e]) << 8 * d);
      }
    }
  }

  /// Adds `term(0, column)` to every row.
  template <class Term>
  ES_FN void add_to_all(Term term) {
    ES_UNROLL
    for (int i = 0; i < W::kColumns / 4; ++i) {
      const u32 value = term(0, W::first_column() + i / 2 * 8 + lane_number() % 4 * 2 + i % 2);
      ES_UNROLL
      for (int m = 0; m < 2 * W::kFragments; ++m)
        add(this->acc[m / 2][i / 2][m % 2 * 2 + i % 2], value);
    }
  }

  /// Adds as unsigned, because an intermediate value may overflow even when the final sum fits.
  ES_FN static void add(int& sum, u32 term) { sum = int(u32(sum) + term); }
};

}  // namespace espalier::kernels

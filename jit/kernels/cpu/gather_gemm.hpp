// Sparse convolutions, and all integer GEMMs, on the CPU. For each position p:
//
//   result[order[p]] = epilogue(Σ over taps t of prologue(source[sources[t][p]]) · weight[t])
//
// A tap is one offset of the convolution's kernel. `sources` is the index map (the rulebook), with
// -1 where a neighbour is absent, and positions are the result's rows in the map's order.
// `Statement` is generated code that supplies the sizes, the pointers and the fused ops.
//
// A block (one call of the kernel, on one thread) takes a tile of positions, whose accumulators
// stay in L2. For each tap it lists the pairs of a source row and a tile row, so absent neighbours
// cost no arithmetic. It reads the source rows in place if it can, and otherwise stages them. It
// then multiplies them by each block_k by block_n slice of the tap's weight, a register block at a
// time. After the last tap it runs any chained GEMMs and the epilogue (chain.hpp).
//
// A row's terms are added in tap order, so its bits do not depend on the tile's other rows. So the
// rows can be shared evenly among as many blocks as suits the threads, up to `TileRows` each.
#pragma once

#include "kernels/cpu/chain.hpp"
#include "kernels/cpu/terms.hpp"

namespace espalier::kernels {

/// A register block is `BlockRows` rows by `Vectors` vectors. `Slots` is `TileRows` plus spare rows
/// for padding. Input widths count the 32-bit words of `Terms`, each of which may hold several
/// inputs.
///
/// A grouped convolution is divided into bands of `BandGroups` adjacent groups, and each band is
/// multiplied as one block-diagonal matrix. The zeros off the diagonal would turn one group's
/// infinity or NaN into NaNs in the other groups. So a tile that has a NaN is computed again, with
/// the groups apart and the terms in the same order.
template <GemmHooks Statement, class Terms, int TileRows, int Slots, int BlockRows, int Vectors,
          int BandGroups>
struct GatherGemm {
  using ChainedGemms = typename Statement::ChainedGemms;
  using Source = typename Terms::Source;
  using Word = typename Terms::Word;
  static constexpr bool kIntegers = is_same<Word, int>, kInPlace = Statement::kDirect && !kIntegers;
  static constexpr int kIn = (Statement::kIn + Terms::kInputs - 1) / Terms::kInputs,
                       kBands = Statement::kBands;
  static constexpr int kBandIn = kIn / kBands, kBandOut = Statement::kOut / kBands;
  static constexpr int kBlockN = Vectors * kLanes;
  static constexpr int kTilesN = (kBandOut + kBlockN - 1) / kBlockN;
  static constexpr int kBandPitch = kTilesN * kBlockN, kAccPitch = kBands * kBandPitch;
  static constexpr int kStagedPitch =
      ((kIntegers ? kIn : Statement::kIn) + kLanes - 1) / kLanes * kLanes;
  static constexpr int kPitch = kInPlace ? kIn : kStagedPitch;
  /// A `kBlockK` by `kBlockN` slice of the weight stays in L1 while the rows stream past it.
  static constexpr int kBlockK = smaller(kBandIn, 8192 / kBlockN);

  struct Scratch {
    float acc[Slots][kAccPitch];
    Word staged[Slots][kStagedPitch];
    [[no_unique_address]] typename ChainedGemms::Held held;
    /// Pair i adds source row `from[i]` to the tile's row `to[i]`.
    int from[Slots], to[Slots];
  };

  /// A narrow GEMM has too little arithmetic to hide its memory latency. So each register block
  /// prefetches a little of what comes next: this tile's result rows, and the next tile's index map
  /// and its source rows for the centre tap.
  template <class Args>
  struct Lookahead {
    static constexpr bool kWanted =
        Statement::kOrdered && Statement::kSpan == 0 && kIn * Statement::kOut <= 64 * 64;
    const Args a;
    i64 position, last, tile_rows;

    ES_FN void step() {
      if (!kWanted || position + 1 >= last) return;
      const Operands operands = Statement::operands(a);
      ES_UNROLL
      for (int i = 0; i < 2; ++i, ++position) {
        Statement::expect(a, operands.order[position]);
        const i64 next = smaller(position + tile_rows, a.rows - 1);
        if constexpr (Statement::kDirect) {
          prefetch_row<Statement::kIn>(static_cast<const Source*>(operands.input),
                                       operands.order[next]);
        }
        // A cache line holds 16 positions of one tap, so each position prefetches every 16th tap.
        ES_UNROLL
        for (int taps = 0; taps < Statement::kTaps; taps += 16) {
          const i64 tap = smaller<i64>(taps + (next & 15), Statement::kTaps - 1);
          __builtin_prefetch(operands.sources + tap * a.rows + next, 0, 2);
        }
      }
    }
  };

  /// Compacts one tap's row of the index map into `s.from` and `s.to`. Returns the number of pairs.
  ES_FN static int list_pairs(const int* sources, int rows, Scratch& s) {
    int count = 0, r = 0;
#ifdef __AVX512F__
    for (; r + kLanes <= rows; r += kLanes) {
      const Vec<int> from = read<int, kLanes>(sources + r);
      const u16 present = __builtin_ia32_cmpd512_mask(from, Vec<int>{}, 5, -1);  // from >= 0
      write<kLanes>(s.from + count, __builtin_ia32_compresssi512_mask(from, from, present));
      write<kLanes>(s.to + count,
                    __builtin_ia32_compresssi512_mask(lane_numbers() + r, from, present));
      count += __builtin_popcount(present);
    }
#endif
    for (; r < rows; ++r) {
      s.from[count] = sources[r];
      s.to[count] = r;
      count += sources[r] >= 0;
    }
    return count;
  }

  /// Like `list_pairs`, for a segmented map, in which only one range of positions has the tap.
  ES_FN static int list_segment(const Operands& operands, int tap, i64 first, int rows,
                                Scratch& s) {
    const int* bounds = operands.starts + tap / Statement::kSpan;
    const i64 last = smaller<i64>(bounds[1], first + rows);
    int count = 0;
    for (i64 at = bounds[0] > first ? bounds[0] : first; at < last; ++at) {
      s.from[count] = operands.in_segment<Statement::kSpan>(tap, at);
      s.to[count] = int(at - first);
      count += s.from[count] >= 0;
    }
    return count;
  }

  /// A weight that is far larger than L2 comes from further away for each tile, and in a thin cloud
  /// a slice serves only a few register blocks. So those prefetch the next slice, a vector for each
  /// k.
  static constexpr bool kStreamsWeight = i64(Statement::kTaps) * kBandIn * kAccPitch > 1 << 20;

  template <int BlockK>
  ES_FN static void multiply_block(const Word* input, const int* from, const int* to,
                                   const Word* weight, const Word* next, float* acc) {
    const Word* rows[BlockRows];
    Vec<Word> block[BlockRows][Vectors];
    ES_UNROLL
    for (int i = 0; i < BlockRows; ++i) {
      // Integer rows are always staged in the order of the pairs, so one address register serves.
      rows[i] = input + i64(kIntegers ? from[0] + i64(i) : from[i]) * kPitch;
      ES_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        block[i][v] = read<Word, kLanes>(acc + i64(to[i]) * kAccPitch + v * kLanes);
      }
    }
    const auto add_word = [&](i64 k) ES_INLINE {
      if constexpr (kStreamsWeight) __builtin_prefetch(next + k * kLanes, 0, 2);
      Vec<Word> w[Vectors];
      ES_UNROLL
      for (int v = 0; v < Vectors; ++v)
        w[v] = read<Word, kLanes>(weight + k * kBlockN + v * kLanes);
      ES_UNROLL
      for (int i = 0; i < BlockRows; ++i) {
        ES_UNROLL
        for (int v = 0; v < Vectors; ++v) block[i][v] = Terms::add(rows[i][k], w[v], block[i][v]);
      }
    };
    if constexpr (kIntegers) {
      // GCC spills the integer accumulators if this loop is unrolled.
#pragma GCC unroll 1
      for (i64 k = 0; k < BlockK; ++k) add_word(k);
    } else {
#pragma GCC unroll 2
      for (i64 k = 0; k < BlockK; ++k) add_word(k);
    }
    ES_UNROLL
    for (int i = 0; i < BlockRows; ++i) {
      ES_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        write<kLanes>(acc + i64(to[i]) * kAccPitch + v * kLanes, block[i][v]);
      }
    }
  }

  /// Multiplies all the pairs by one slice of the weight, and prefetches a register block ahead.
  template <int BlockK, class Ahead>
  ES_OUT_OF_LINE void multiply(const Word* input, const Scratch& s, int count, const Word* weight,
                               float* acc, Ahead& ahead) {
    for (int pair = 0; pair < count; pair += BlockRows) {
      ahead.step();
      ES_UNROLL
      for (int i = BlockRows; i < 2 * BlockRows; ++i) {
        if constexpr (kIntegers) {
          __builtin_prefetch(acc + i64(s.to[pair + i]) * kAccPitch, 1);
          continue;
        }
        ES_UNROLL
        for (int k = 0; k < smaller(BlockK, 64); k += 16) {
          __builtin_prefetch(input + i64(s.from[pair + i]) * kPitch + k);
        }
      }
      const Word* next =
          weight + BlockK * (kBlockN + smaller(pair / BlockRows, Vectors - 1) * kLanes);
      multiply_block<BlockK>(input, s.from + pair, s.to + pair, weight, next, acc);
    }
  }

  template <class Args>
  ES_FN static void stage_pair(const Args& a, int pair, int count, Scratch& s) {
    if constexpr (!kIntegers) {
      Statement::prologue(a, s.from[pair], ThreadGroup{}, s.staged[pair]);
      Terms::pair_up(s.staged[pair], Statement::kIn, s.staged[pair]);
    } else if constexpr (Statement::kDirect) {
      constexpr int kAhead = 8;
      const auto* input = static_cast<const Source*>(Statement::operands(a).input);
      prefetch_row<Statement::kIn>(input, s.from[smaller(pair + kAhead, count - 1)]);
      Terms::sink(s.staged[pair], Statement::zero(a))
          .template copy<Statement::kIn>(input + i64(s.from[pair]) * Statement::kIn);
    } else {
      Statement::prologue(a, s.from[pair], ThreadGroup{},
                          Terms::sink(s.staged[pair], Statement::zero(a)));
    }
  }

  /// The zero-point correction. Bytes are staged with the zero point still in them, so this
  /// subtracts `zero` × `totals`, the weight's column sums for the tap, from each pair's
  /// accumulators.
  ES_FN static void subtract_zero_point(int zero, const int* totals, Scratch& s, int count) {
    for (int i = 0; zero != 0 && i < count; ++i) {
      float* acc = s.acc[s.to[i]];
#pragma GCC unroll 4
      for (int c = 0; c < kAccPitch; c += kLanes) {
        write<kLanes>(acc + c, read<int, kLanes>(acc + c) - zero * read<int, kLanes>(totals + c));
      }
    }
  }

  ES_FN static bool has_nan(const Scratch& s, int rows) {
    Vec<int> found{};
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < kAccPitch; c += kLanes) {
        const Vec<float> acc = read<float, kLanes>(s.acc[r] + c);
        found |= acc != acc;
      }
    }
    int any = 0;
    for (int i = 0; i < kLanes; ++i) any |= found[i];
    return any != 0;
  }

  /// The slow path after a NaN: multiplies one pair, and skips the zeros between the groups.
  ES_OUT_OF_LINE void multiply_apart(const Word* row, const Word* weight, float* acc) {
    constexpr int kGroupIn = kBandIn / BandGroups, kGroupOut = kBandOut / BandGroups;
    for (int output = 0; output < Statement::kOut; ++output) {
      const int band = output / kBandOut, column = output % kBandOut;
      const int first = column / kGroupOut * kGroupIn, at = band * kBandPitch + column;
      const Word* own = weight + i64(at / kBlockN) * kBandIn * kBlockN + at % kBlockN;
      for (int k = first; k < first + kGroupIn; ++k)
        acc[at] = fma(row[band * kBandIn + k], own[i64(k) * kBlockN], acc[at]);
    }
  }

  template <class Args>
  ES_FN static void add_tap(const Args& a, i64 tap, Scratch& s, int count, bool apart,
                            Lookahead<Args>& ahead) {
    const auto* packed = static_cast<const Word*>(Statement::operands(a).weight);
    const Word* weight = packed + tap * kBandIn * kAccPitch;
    const auto* input = static_cast<const Word*>(Statement::operands(a).input);
    if constexpr (!kInPlace) {
      for (int i = 0; i < count; ++i) {
        stage_pair(a, i, count, s);
        s.from[i] = i;
      }
      input = s.staged[0];
    }
    if constexpr (Terms::kInputs == 4) {
      const int* totals = packed + (i64(Statement::kTaps) * kBandIn + tap) * kAccPitch;
      subtract_zero_point(Statement::zero(a) - Terms::kShift, totals, s, count);
    }
    if constexpr (BandGroups > 1) {
      for (int i = 0; apart && i < count; ++i)
        multiply_apart(input + i64(s.from[i]) * kPitch, weight, s.acc[s.to[i]]);
      if (apart) return;
    }
    // Pad the last register block, and its prefetches, with pairs that add to a spare row.
    for (int i = count; i < count + 2 * BlockRows; ++i) {
      s.from[i] = s.from[0];
      s.to[i] = TileRows;
    }
    for (int tile_n = 0; tile_n < kBands * kTilesN; ++tile_n, weight += i64(kBandIn) * kBlockN) {
      const Word* band = input + tile_n / kTilesN * kBandIn;
      float* acc = s.acc[0] + tile_n * kBlockN;
      int k = 0;
      for (; k + kBlockK <= kBandIn; k += kBlockK) {
        multiply<kBlockK>(band + k, s, count, weight + i64(k) * kBlockN, acc, ahead);
      }
      if constexpr (kBandIn % kBlockK != 0) {
        multiply<kBandIn % kBlockK>(band + k, s, count, weight + i64(k) * kBlockN, acc, ahead);
      }
    }
  }

  template <class Args>
  ES_FN static void sum_tile(const Args& a, i64 first, int rows, bool apart, Scratch& s) {
    const Operands operands = Statement::operands(a);
    __builtin_memset(s.acc, 0, rows * sizeof s.acc[0]);
    __builtin_memset(s.acc[TileRows], 0, sizeof s.acc[0]);

    Lookahead<Args> ahead{a, first, first + rows, rows};
    for (int tap = 0; tap < Statement::kTaps; ++tap) {
      int count = rows;
      if constexpr (Statement::kSpan > 0) {
        count = list_segment(operands, tap, first, rows, s);
      } else if constexpr (Statement::kGrid) {
        count = operands.grid.list(tap, int(first), rows, s.from, s.to);
      } else if constexpr (Statement::kGathers) {
        count = list_pairs(operands.sources + tap * a.rows + first, rows, s);
      } else {
        for (int r = 0; r < rows; ++r) s.from[r] = int(first) + (s.to[r] = r);
      }
      if (count > 0) add_tap(a, tap, s, count, apart, ahead);
    }
  }

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void* scratch, i64 blocks) {
    Scratch& s = *static_cast<Scratch*>(scratch);
    const Operands operands = Statement::operands(a);
    const i64 first = a.rows * block / blocks;
    const int rows = int(a.rows * (block + 1) / blocks - first);
    for (bool apart = false;; apart = true) {
      sum_tile(a, first, rows, apart, s);
      if (BandGroups == 1 || apart || !has_nan(s, rows)) break;
    }
    // Close the padding between the bands, since the epilogue expects contiguous columns.
    for (int r = 0; kBandPitch != kBandOut && r < rows; ++r) {
      for (int band = 1; band < kBands; ++band) {
        __builtin_memmove(s.acc[r] + band * kBandOut, s.acc[r] + band * kBandPitch,
                          kBandOut * sizeof(float));
      }
    }
    const auto row_at = [&](int r) {
      return Statement::kOrdered ? operands.order[first + r] : first + r;
    };
    ChainedGemms::template run_epilogue<Statement>(a, rows, row_at, s.acc, s.held);
  }
};

}  // namespace espalier::kernels

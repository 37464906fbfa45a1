// How a weight gradient is divided among blocks, on either target. See `WeightGrad` in the IR.
//
// The sum over the `count` positions is split-K, with `a.rows` splits. Each split writes its own
// copy of the whole gradient to `partials`, and a later kernel adds the copies, so no atomics are
// needed.
#pragma once

#include "kernels/base.hpp"

namespace espalier::kernels {

struct WeightGradOperands {
  i64 count;
  const int *sources, *order;
  float* partials;
};

/// A block takes one split of the positions, for `Taps` taps, `Outs` outputs and `Ins` inputs. In a
/// grouped convolution, a tile of outputs needs only its own groups' inputs. `Across` tiles of
/// inputs cover those, starting at a multiple of `Alignment`.
template <class Statement, int Outs, int Ins, int Taps, int Alignment, int Across>
struct WeightGradTiles {
  static constexpr int kOuts = Outs, kIns = Ins, kTaps = Taps;
  static constexpr int kOut = Statement::Gradient::kWidth, kIn = Statement::Source::kWidth;
  static constexpr int kGroupOut = kOut / Statement::kGroups, kGroupIn = kIn / Statement::kGroups;
  static constexpr int kDown = (kOut + Outs - 1) / Outs,
                       kRounds = (Statement::kTaps + Taps - 1) / Taps;

  WeightGradOperands operands;
  i64 first, last;
  int tap, out, in;
  float* partial;

  /// Consecutive blocks belong to the same split, so the rows that they read are already in cache.
  template <class Args>
  ES_FN WeightGradTiles(const Args& a, i64 block) : operands(Statement::operands(a)) {
    const i64 k_split = block / (kRounds * kDown * Across);
    const int tile = int(block % (kRounds * kDown * Across));
    first = operands.count * k_split / a.rows;
    last = operands.count * (k_split + 1) / a.rows;
    tap = tile / (kDown * Across) * Taps;
    out = tile / Across % kDown * Outs;
    in = out / kGroupOut * kGroupIn / Alignment * Alignment + tile % Across * Ins;
    partial = operands.partials + k_split * kOut * Statement::kTaps * kGroupIn;
  }

  /// The source row that a position reads for a tap, or -1.
  ES_FN int source_at(int its_tap, i64 position) const {
    return Statement::kGathers ? operands.sources[its_tap * operands.count + position]
                               : int(position);
  }
  ES_FN int row_at(i64 position) const {
    return Statement::kOrdered ? operands.order[position] : int(position);
  }

  /// Stores one element of the tile, unless it is padding or its input and output are in different
  /// groups.
  ES_FN void put(int its_tap, int own_out, int own_in, float sum) const {
    const int output = out + own_out, input = in + own_in - output / kGroupOut * kGroupIn;
    if (output < kOut && input >= 0 && input < kGroupIn) {
      partial[(i64(output) * Statement::kTaps + its_tap) * kGroupIn + input] = sum;
    }
  }
};

}  // namespace espalier::kernels

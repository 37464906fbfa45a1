// How a weight gradient is divided among blocks, on either target. See `WeightGrad` in the IR.
//
// The sum over the `count` positions is split-K, with `a.rows` splits. Each split writes its own
// copy of the whole gradient to `partials`, and a later kernel adds the copies, so no atomics are
// needed.
#pragma once

#include "kernels/statement.hpp"

namespace espalier::kernels {

struct WeightGradOperands {
  i64 count;
  const int *sources, *order;
  float* partials;
  Grid grid;
};

/// A block takes one split of the positions, for `Taps` taps, `Outs` outputs and `Ins` inputs. In a
/// grouped convolution, a tile of outputs needs only its own groups' inputs. `Across` tiles of
/// inputs cover those, starting at a multiple of `Alignment`. `Across` is 0 if there is one group,
/// whose width is an argument.
template <class Statement, int Outs, int Ins, int Taps, int Alignment, int Across>
struct WeightGradTiles {
  static constexpr int kOuts = Outs, kIns = Ins, kTaps = Taps;
  static constexpr int kRounds = (Statement::kTaps + Taps - 1) / Taps;

  WeightGradOperands operands;
  /// All the outputs, and those and the inputs of one group.
  int outputs, group_out, group_in;
  i64 first, last;
  int tap, out, in;
  float* partial;

  /// Consecutive blocks belong to the same split, so the rows that they read are already in cache.
  template <class Args>
  ES_FN WeightGradTiles(const Args& a, i64 block)
      : operands(Statement::operands(a)),
        outputs(Statement::Gradient::width(a)),
        group_out(outputs / Statement::kGroups),
        group_in(Statement::Source::width(a) / Statement::kGroups) {
    const int down = (outputs + Outs - 1) / Outs,
              across = Across > 0 ? Across : (group_in + Ins - 1) / Ins;
    const i64 k_split = block / (kRounds * down * across);
    const int tile = int(block % (kRounds * down * across));
    first = operands.count * k_split / a.rows;
    last = operands.count * (k_split + 1) / a.rows;
    tap = tile / (down * across) * Taps;
    out = tile / across % down * Outs;
    in = first_input(out) / Alignment * Alignment + tile % across * Ins;
    partial = operands.partials + k_split * outputs * Statement::kTaps * group_in;
  }

  /// The first input of an output's group.
  ES_FN int first_input(int output) const {
    return Statement::kGroups > 1 ? output / group_out * group_in : 0;
  }

  /// The source row that a position reads for a tap, or -1.
  ES_FN int source_at(int its_tap, i64 position) const {
    return mapped_source<Statement>(operands, operands.count, its_tap, position);
  }
  ES_FN int row_at(i64 position) const {
    return Statement::kOrdered ? operands.order[position] : int(position);
  }

  /// Stores one element of the tile, unless it is padding or its input and output are in different
  /// groups.
  ES_FN void put(int its_tap, int own_out, int own_in, float sum) const {
    const int output = out + own_out, input = in + own_in - first_input(output);
    if (output < outputs && input >= 0 && input < group_in) {
      partial[(i64(output) * Statement::kTaps + its_tap) * group_in + input] = sum;
    }
  }
};

}  // namespace espalier::kernels

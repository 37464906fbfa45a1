// Attention and its gradients on the CPU, with an online softmax.
//
// A block (one call of the kernel, on one thread) writes results for some "own" rows: queries or,
// in the keys' gradient pass, keys. It streams the "other" side's rows past them a tile at a time.
// attention/passes.hpp has the arithmetic of each pass, and attention/tile.hpp the two GEMMs.
//
// The own rows are transposed on the way in, so that each has one SIMD lane, and the results are
// transposed back for the epilogue. Thus the softmax needs no reduction across lanes, the streamed
// rows need no transpose, and a row's bits do not depend on the rows beside it.
#pragma once

#include "kernels/cpu/attention/passes.hpp"

namespace espalier::kernels {

/// A block takes `OwnRows` rows for `BlockHeads` heads, one head after another. It divides those
/// rows into `OwnTile`s of `Vectors` vectors, each with its own operands and accumulators.
template <AttentionHooks Statement, template <class, class> class Pass, class Terms, int OwnRows,
          int TileRows, int BlockRows, int Vectors, int BlockHeads>
struct Attention {
  using Tile = StreamedTile<Statement, Terms, TileRows, BlockRows, Vectors>;
  using Across = typename Tile::Across;
  using OwnTile = Pass<Statement, Across>;

  static constexpr int kHeads = Statement::kHeads, kOwnTileRows = Vectors * kLanes;
  static constexpr int kOwnRuns = sizeof(OwnTile::own) / sizeof(Across) / kLanes;
  static constexpr int kAccRuns = sizeof(OwnTile::acc) / sizeof(Across) / kLanes;
  static constexpr int kRuns = kOwnRuns > kAccRuns ? kOwnRuns : kAccRuns;
  static_assert(OwnRows % kOwnTileRows == 0);

  struct Scratch {
    Tile tile;
    /// The buffer for transposing own rows on the way in, and results on the way out.
    Floats rows[kLanes][kRuns];
    OwnTile own_tiles[OwnRows / kOwnTileRows];
  };

  ES_FN static float* floats(Floats* row) { return reinterpret_cast<float*>(row); }

  template <int Count>
  ES_OUT_OF_LINE void meet(Tile& tile, OwnTile& own_tile, int first, int count, int diagonal) {
    own_tile.add(typename Tile::template Meeting<Count>{tile, Count == Vectors ? 0 : first, count,
                                                        diagonal});
  }

  /// The work for one head of the block's own rows in one sequence.
  template <class Args>
  struct Part {
    const Args& a;
    const Sequences& sequences;
    Scratch& s;
    Span own;
    i64 sequence;
    int head;

    ES_FN i64 row_of(const Side& side, int position) const {
      return side.row<Statement::kListed>(position) * kHeads + head;
    }

    /// Calls `f(own_tile, vector, first position, count)` for each vector of own rows.
    template <class F>
    ES_FN void each_vector(F f) const {
      for (int at = 0; at < own.size(); at += kLanes) {
        f(s.own_tiles[at / kOwnTileRows], at / kLanes % Vectors, own.first + at,
          smaller(kLanes, own.size() - at));
      }
    }

    ES_FN void start(OwnTile& own_tile, int v, int first, int count) const {
      for (int i = 0; i < count; ++i) {
        const i64 row = row_of(sequences.own, first + i);
        OwnTile::each_own([&](auto operand, int at) ES_INLINE {
          operand.prologue(a, row, ThreadGroup{}, floats(s.rows[i]) + at);
        });
      }
      for (int run = 0; run < kOwnRuns; ++run) {
        for (int i = count; i < kLanes; ++i) s.rows[i][run] = Floats{};
        const bool of_queries =
            !Tile::kPaired && OwnTile::kOwnsQueries && run * kLanes < Statement::kSplit;
        transpose(&s.rows[0][run], kRuns, &own_tile.own[run * kLanes][v], Vectors,
                  of_queries ? float(sequences.scale) : 1.f);
      }
      if constexpr (Tile::kPaired) {
        for (int c = 0; c < Statement::kPacked / 2 && 2 * c < kOwnRuns * kLanes; ++c)
          own_tile.own[c][v] = Terms::pair(own_tile.own[2 * c][v], own_tile.own[2 * c + 1][v]);
      }
      for (Across& column : own_tile.acc) column[v] = Floats{};
      own_tile.clear(v);
    }

    /// Prefetches the next `count` streamed rows. One head's rows are too far apart for the
    /// hardware prefetcher to follow.
    ES_FN void expect(Span& next, int count) const {
      for (; count > 0 && next.size() > 0; --count) {
        const i64 row = row_of(sequences.other, next.first++);
        OwnTile::each_other([&](auto operand, int) ES_INLINE {
          constexpr int kLine = 16;
          for (int at = 0; at < operand.kColumns; at += kLine)
            operand.expect(a, row, Run<kLanes>{at});
        });
      }
    }

    /// Finds the bias and the dropout factor for each pair of `mine` and `others`.
    ES_FN void find_terms(Span mine, Span others) const {
      // No store can alias these copies, so the loops keep them in registers.
      const Args arguments = a;
      const Sequences sides = sequences;
      const ScoreTerms<Statement, Args> terms{arguments, sequence, head};
      const auto find = [&](int i, int j) ES_INLINE {
        const i64 row =
            sides.own.template row<Statement::kListed>(smaller(mine.first + i, mine.last - 1));
        const i64 other = sides.other.template row<Statement::kListed>(others.first + j);
        if constexpr (Statement::kBiased)
          floats(s.tile.biases[j])[i] = terms.given_bias(row, other);
        if constexpr (Statement::kDrops) floats(s.tile.factors[j])[i] = terms.dropout(row, other);
      };
      // The inner loop runs along the keys, which are adjacent in memory.
      constexpr bool kOwn = OwnTile::kOwnsQueries;
      const int rows = whole_vectors(mine.size()), queries = kOwn ? rows : others.size(),
                keys = kOwn ? others.size() : rows;
      for (int query = 0; query < queries; ++query) {
#pragma GCC unroll 4
        for (int key = 0; key < keys; ++key) find(kOwn ? query : key, kOwn ? key : query);
      }
      for (int j = 0; Statement::kBiased && j < others.size(); ++j) {
        for (int v = 0; v * kLanes < mine.size(); ++v)
          s.tile.biases[j][v] = bias_in_bits(s.tile.biases[j][v]);
      }
    }

    /// Stages the next tile of `left`, and accumulates it into every `OwnTile`. The tile's row
    /// `diagonal` has the same index in its sequence as the first own row.
    ES_FN void add(Span& left, int diagonal) const {
      const Span others{left.first, left.first + smaller(TileRows, left.size())};
      left.first = others.last;
      Span next{left.first, left.first + smaller(TileRows, left.size())};
      for (int i = 0; i < others.size(); ++i) {
        const i64 row = row_of(sequences.other, others.first + i);
        OwnTile::each_other([&](auto operand, int at) ES_INLINE {
          operand.prologue(a, row, ThreadGroup{}, s.tile.rows[i] + at);
        });
        for (int at = 0; !Tile::kPaired && !OwnTile::kOwnsQueries && at < Statement::kHeadDim;
             at += kLanes) {
          float* query = s.tile.rows[i] + at;
          write<kLanes>(query, read<float, kLanes>(query) * float(sequences.scale));
        }
      }
      s.tile.finish(others.size(), float(sequences.scale));
      for (int at = 0; at < own.size(); at += kOwnTileRows) {
        OwnTile& own_tile = s.own_tiles[at / kOwnTileRows];
        const int rows = smaller(kOwnTileRows, own.size() - at);
        expect(next, (TileRows * kOwnTileRows + OwnRows - 1) / OwnRows);
        const Span seen = in_sight<Statement::kSight>({0, others.size()}, diagonal + at, rows);
        if (seen.size() == 0) continue;
        if constexpr (Statement::kBiased || Statement::kDrops)
          find_terms({own.first + at, own.first + at + rows},
                     {others.first, others.first + seen.last});
        if (rows > kOwnTileRows - kLanes) {
          meet<Vectors>(s.tile, own_tile, 0, seen.last, diagonal + at);
        } else {
          for (int v = 0; v * kLanes < rows; ++v)
            meet<1>(s.tile, own_tile, v, seen.last, diagonal + at);
        }
      }
    }

    ES_FN void run_epilogue(OwnTile& own_tile, int v, int first, int count) const {
      // The keys' gradient is a sum of queries, which have the scale already unless they are
      // paired.
      const bool is_scaled = !OwnTile::kOwnsQueries && !Tile::kPaired;
      own_tile.conclude(v, is_scaled ? kNatsPerBit : float(sequences.scale) * kNatsPerBit);
      for (int run = 0; run < kAccRuns; ++run) {
        transpose(&own_tile.acc[run * kLanes][v], Vectors, &s.rows[0][run], kRuns, 1.f);
      }
      for (int i = 0; i < count; ++i) {
        Statement::epilogue(a, row_of(sequences.own, first + i), ThreadGroup{}, floats(s.rows[i]));
      }
    }

    /// `before` is the index of the first own row within its sequence.
    ES_FN void run(Span others, int before) const {
      Span left = in_sight<Statement::kSight>(others, before, own.size());
      each_vector([&](auto&&... vector) { start(vector...); });
      while (left.size() > 0) add(left, before - (left.first - others.first));
      each_vector([&](auto&&... vector) { run_epilogue(vector...); });
    }
  };

  /// A block has several windows. Other sequences each start a block of their own, so that their
  /// other side is staged as few times as can be: sequence i starts block start(i) / `OwnRows` + i.
  ES_FN static Span positions_of(const Sequences& sequences, i64 block, i64 positions) {
    i64 first = block * OwnRows;
    if constexpr (!Statement::kListed) {
      const auto first_block = [&](i64 i) { return sequences.own.start(i) / OwnRows + i; };
      const i64 i =
          partition_point(1, sequences.count, [&](i64 j) { return first_block(j) <= block; }) - 1;
      first = sequences.own.start(i) + (block - first_block(i)) * OwnRows;
      positions = sequences.own.start(i + 1);
    }
    return {int(smaller(first, positions)), int(smaller(first + OwnRows, positions))};
  }

  template <class Args>
  ES_FN static void run(const Args& a, i64 block, void* scratch) {
    static_assert(sizeof(Scratch) <= Statement::kScratchBytes);
    const Sequences sequences = Statement::sequences(a);
    // Neighbouring blocks have the same heads, and so stream the same rows.
    const i64 positions = a.rows / kHeads, spare = Statement::kListed ? 0 : sequences.count;
    const i64 blocks = (positions + OwnRows - 1) / OwnRows + spare;
    const int first_head = int(block / blocks) * BlockHeads;
    const auto [start, last] = positions_of(sequences, block % blocks, positions);
    int first = start;

    const auto ends_before = [&](i64 i) { return sequences.own.start(i + 1) <= first; };
    for (i64 i = partition_point(0, sequences.count, ends_before); first < last; ++i) {
      const Span whole = sequences.own.span(i), own{first, smaller(whole.last, last)};
      for (int head = first_head; head < first_head + BlockHeads && own.size() > 0; ++head) {
        const Part<Args> part{a, sequences, *static_cast<Scratch*>(scratch), own, i, head};
        part.run(sequences.others_of(i), first - whole.first);
      }
      first = own.last;
    }
  }
};

}  // namespace espalier::kernels

// The dynamic shared memory of each CUDA kernel template.
//
// The host includes this file to choose tiles that fit and to size the launch. The device includes
// it to place its arrays, with `shared_at`, which checks each array against its region.
#pragma once

namespace espalier::kernels {

/// A fragment is the 16 rows of one `mma`. It skips the arithmetic of a tap that none of them has.
constexpr int kFragmentRows = 16;
/// The unit of an async copy and of an `ldmatrix` row.
constexpr int kChunkBytes = 16;

/// The number of pieces that cover `total`.
constexpr int pieces(int total, int piece) { return (total + piece - 1) / piece; }

/// A range of shared memory, in bytes. It starts on a chunk.
struct Region {
  int offset = 0, bytes = 0;

  constexpr int end() const { return offset + pieces(bytes, kChunkBytes) * kChunkBytes; }
  /// The region of `size` bytes that follows this one.
  constexpr Region then(int size) const { return {end(), size}; }
};

/// Of two regions that overlap, the one that ends last.
constexpr Region last_of(Region a, Region b) { return a.end() < b.end() ? b : a; }

/// Accumulators wait here for the epilogue. Their swizzle needs rows of whole lines of 32 floats.
constexpr int accumulator_pitch(int columns) { return pieces(columns, 32) * 32; }
constexpr int accumulator_bytes(int rows, int columns) {
  return 4 * rows * accumulator_pitch(columns);
}

/// A tile reads its part of the index map for up to 32 taps at a time.
constexpr int taps_per_round(int taps) { return taps < 32 ? taps : 32; }
/// A source row for each row and tap, and a mask of taps for each fragment.
constexpr int taps_bytes(int rows, int taps) {
  return 4 * (rows * taps_per_round(taps) + rows / kFragmentRows);
}

struct GemmLayout {
  Region stages, taps, accumulators, result_rows;
  int bytes;

  /// After a `single_pass` the accumulators reuse the pipeline's memory. Otherwise they must
  /// survive while later passes use the pipeline.
  constexpr GemmLayout(int rows, int columns, int tap_count, int pipeline_bytes, bool single_pass)
      : stages{0, pipeline_bytes},
        taps(stages.then(taps_bytes(rows, tap_count))),
        accumulators{single_pass ? 0 : taps.end(), accumulator_bytes(rows, columns)},
        result_rows(last_of(taps, accumulators).then(4 * rows)),
        bytes(result_rows.end()) {}
};

struct DepthwiseLayout {
  Region accumulators, taps, result_rows;
  int bytes;

  constexpr DepthwiseLayout(int rows, int columns, int tap_count)
      : accumulators{0, accumulator_bytes(rows, columns)},
        taps(accumulators.then(taps_bytes(rows, tap_count))),
        result_rows(taps.then(4 * rows)),
        bytes(result_rows.end()) {}
};

/// The hidden channels that a fused MLP takes at a time.
constexpr int kSlab = 32;

/// Two slabs of both half-precision weights. The accumulators reuse their memory.
struct FusedMlpLayout {
  Region slabs, accumulators, result_rows;
  int bytes;

  constexpr FusedMlpLayout(int rows, int in, int out)
      : slabs{0, 2 * 2 * kSlab * (pieces(in, kSlab) * kSlab + out)},
        accumulators{0, accumulator_bytes(rows, out)},
        result_rows(last_of(slabs, accumulators).then(4 * rows)),
        bytes(result_rows.end()) {}
};

constexpr int kWeightGradThreads = 128;

/// An odd pitch spreads the same chunk of eight adjacent rows over all the banks. With short rows
/// it would make two rows that are written together conflict, so those are swizzled instead.
constexpr int slab_pitch(int chunks) { return chunks < 8 ? chunks : chunks + 1; }

/// Both rows of each pair, and a count for each warp.
constexpr int pair_list_bytes(int round) { return 4 * (2 * round + kWeightGradThreads / 32); }

/// The pipeline stages of both operands, and a round's list of pairs.
struct WeightGradLayout {
  Region gradients, sources, pairs;
  int bytes;

  constexpr WeightGradLayout(int element, int outs, int ins, int block_k, int stages, int round)
      : gradients{0, stages * block_k * kChunkBytes * slab_pitch(outs * element / kChunkBytes)},
        sources(gradients.then(stages * block_k * kChunkBytes *
                               slab_pitch(ins * element / kChunkBytes))),
        pairs(sources.then(pair_list_bytes(round))),
        bytes(pairs.end()) {}
};

/// Whether rows of so many chunks avoid bank conflicts by a swizzle. The others have an odd pitch.
/// Short rows of floats are not swizzled, since NVRTC 13.0 miscompiles that in `gather`'s loop.
constexpr bool is_head_swizzled(int element, int chunks) {
  return chunks % 8 == 0 || (chunks <= 4 && element == 2);
}
constexpr int head_pitch(int element, int chunks) {
  return is_head_swizzled(element, chunks) ? chunks : chunks | 1;
}
/// A row of one head is padded to a multiple of 16 columns.
constexpr int head_tile_bytes(int element, int rows, int width) {
  return rows * kChunkBytes * head_pitch(element, pieces(width, 16) * element);
}

/// The epilogue takes eight rows at a time from each warp, and reuses the tiles' memory.
struct AttentionLayout {
  Region queries, keys, values, results;
  int bytes;

  constexpr AttentionLayout(int element, int head_dim, int width, int rows, int tile, int warps)
      : queries{0, head_tile_bytes(element, rows, head_dim)},
        keys(queries.then(head_tile_bytes(element, tile, head_dim))),
        values(keys.then(head_tile_bytes(element, tile, width))),
        results{0, accumulator_bytes(8 * warps, width)},
        bytes(last_of(values, results).end()) {}
};

/// `streamed` counts the rows of all pipeline stages. A query has one chunk of statistics, which
/// stream with the queries in the pass `of_keys`.
struct AttentionGradientsLayout {
  Region own, others, statistics, results;
  int bytes;

  constexpr AttentionGradientsLayout(int element, int packed, int result, int rows, int streamed,
                                     bool of_keys, int warps)
      : own{0, head_tile_bytes(element, rows, packed)},
        others(own.then(head_tile_bytes(element, streamed, packed))),
        statistics(others.then((of_keys ? streamed : rows) * kChunkBytes)),
        results{0, accumulator_bytes(8 * warps, result)},
        bytes(last_of(statistics, results).end()) {}
};

// The kernels of sm_90 have one producer warpgroup and two consumers. wgmma's operands come first,
// since its swizzle needs them to be aligned to 1,024 bytes.
constexpr int kWarpgroupThreads = 128, kConsumerWarps = 8, kWgmmaRows = 64;

/// Two mbarriers and a note for each stage.
constexpr int ring_bytes(int stages) { return pieces(20 * stages, kChunkBytes) * kChunkBytes; }
/// Half-precision rows, padded to panels of 64 columns.
constexpr int panel_tile_bytes(int rows, int width) { return rows * pieces(width, 64) * 128; }
/// The rows that a consumer's warp passes to the epilogue at a time.
constexpr int epilogue_batch(int columns) { return columns > 128 ? 4 : 8; }

struct Sm90GemmLayout {
  Region stages, results, taps, ring, ends, claimed;
  int bytes;

  constexpr Sm90GemmLayout(int rows, int columns, int tap_count, int stage_count, int stage_bytes)
      : stages{0, stage_count * stage_bytes},
        results(stages.then(kConsumerWarps * accumulator_bytes(epilogue_batch(columns), columns))),
        taps(results.then(taps_bytes(rows, tap_count))),
        ring(taps.then(ring_bytes(stage_count))),
        ends(ring.then(16)),
        claimed(ends.then(4)),
        bytes(claimed.end()) {}
};

struct Sm90WeightGradLayout {
  Region gradients, sources, pairs, ring;
  int bytes;

  constexpr Sm90WeightGradLayout(int outs, int ins, int block_k, int stages, int round)
      : gradients{0, stages * panel_tile_bytes(block_k, outs)},
        sources(gradients.then(stages * panel_tile_bytes(block_k, ins))),
        pairs(sources.then(pair_list_bytes(round))),
        ring(pairs.then(ring_bytes(stages))),
        bytes(ring.end()) {}
};

struct Sm90AttentionLayout {
  Region queries, keys, values, results, key_ring, value_ring;
  int bytes;

  constexpr Sm90AttentionLayout(int head_dim, int width, int tile, int stages)
      : queries{0, panel_tile_bytes(2 * kWgmmaRows, head_dim)},
        keys(queries.then(stages * panel_tile_bytes(tile, head_dim))),
        values(keys.then(stages * panel_tile_bytes(tile, width))),
        results(values.then(kConsumerWarps * accumulator_bytes(8, width))),
        key_ring(results.then(ring_bytes(stages))),
        value_ring(key_ring.then(ring_bytes(stages))),
        bytes(value_ring.end()) {}
};

}  // namespace espalier::kernels

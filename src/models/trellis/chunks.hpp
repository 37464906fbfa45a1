// Decoding a large grid in spatial chunks.
//
// Each level of the decoder is split by itself. A chunk is a range of the level's rows, and the
// rows follow a Morton curve, so it is a compact region. It is computed together with a halo: the
// voxels from which the level's convolutions can reach it. The halo's results are dropped.
#pragma once

#include <functional>

#include "espalier/models/trellis/vae.hpp"

namespace espalier::models::trellis {

struct Chunking {
  /// The memory that a chunk's activations and maps may take.
  std::int64_t bytes;
  /// Is called after each level, with the number of levels done.
  std::function<void(int)> on_level = {};
};

/// Like `decoder.decode(latent.drop_finer_scales(), guides)`, with the rows in another order. A
/// guide's rows may be in any order.
Decoded decode_in_chunks(const SparseUnetVaeDecoder& decoder, const SparseTensor& latent,
                         const std::vector<SparseTensor>& guides, const Chunking& chunking);

/// The voxels that `decode_in_chunks` would predict, without their features.
CoordinateSet subdivide_in_chunks(const SparseUnetVaeDecoder& decoder, const SparseTensor& latent,
                                  const Chunking& chunking);

}  // namespace espalier::models::trellis

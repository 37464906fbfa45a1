// Whole networks. Each run starts from raw coordinates, and so builds its maps. They name their
// weights and inputs, so that torch_networks.py can run the same and compare the results.
#pragma once

#include "espalier/models/trellis/model.hpp"
#include "workloads.hpp"

namespace bench {

namespace trellis = espalier::models::trellis;

/// Twelve residual convolutions of 128 channels: forward, backward and a step of AdamW.
Job train_step(Operands& random);
/// SECOND's sparse backbone, from a scan's voxels to the bird's-eye view.
Job backbone(Operands& random);
/// TRELLIS.2's shape decoder, guided up to the given voxels.
Job decoder(Operands& random);
/// One block of TRELLIS.2's flow, on a multiple of 256 tokens.
Job flow(Operands& random, int tokens);

/// A block of the published flows has 12 heads.
es::nn::ModulatedSparseTransformerCrossBlock flow_block(int heads);

/// A fresh model has layers of zeros, which would hide a fault from a comparison, and which a GPU
/// multiplies faster than real weights.
void randomize(const es::nn::Named<es::nn::Parameter>& parameters);

}  // namespace bench

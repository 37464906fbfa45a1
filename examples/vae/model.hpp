// A sparse VAE of the kind that TRELLIS.2 has, but small. It packs each 4 × 4 × 4 block of a
// surface's voxels into eight numbers, and unpacks them by subdividing twice.
#pragma once

#include <espalier/nn.hpp>

namespace es = espalier;

namespace vae {

namespace nn = es::nn;
using Sparse = es::Lazy<es::SparseTensor>;

inline constexpr int kChildren = 8, kLatent = 8;

struct Autoencoder : nn::ModuleBase<Autoencoder> {
  BOOST_HANA_DEFINE_STRUCT(Autoencoder, (nn::Sequential, encoder), (nn::Sequential, coarse),
                           (nn::SparseResBlock3d, up), (nn::Sequential, fine));

  Autoencoder();

  // `masks` has a row for each 2 × 2 × 2 block, with a 1 for each voxel that is present.

  /// The cross-entropy of both subdivisions, and a little of the latent's divergence.
  es::Lazy<es::Tensor> loss(const es::SparseTensor& masks) const;
  /// The voxels that the decoder makes from the latent's mean alone.
  es::CoordinateSet rebuild(const es::SparseTensor& masks) const;
};

}  // namespace vae

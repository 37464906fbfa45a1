#include "model.hpp"

namespace vae {
namespace {

constexpr int kFineWidth = 16, kCoarseWidth = 64;
constexpr float kDivergenceWeight = 1e-3f;

}  // namespace

Autoencoder::Autoencoder()
    : encoder{nn::Linear(kChildren, kFineWidth), nn::SparseResBlockS2C3d(kFineWidth, kCoarseWidth),
              nn::LayerNorm(kCoarseWidth), nn::Linear(kCoarseWidth, 2 * kLatent)},
      coarse{nn::Linear(kLatent, kCoarseWidth), nn::SparseConvNeXtBlock3d(kCoarseWidth, 2)},
      up(kCoarseWidth, kFineWidth, nn::Resample::channel2spatial),
      fine{nn::SparseConvNeXtBlock3d(kFineWidth), nn::Linear(kFineWidth, kChildren)} {}

es::Lazy<es::Tensor> Autoencoder::loss(const es::SparseTensor& masks) const {
  const auto [mean, logvar] = es::chunk<2>(es::eval(encoder(masks)), -1);
  const Sparse latent = mean + es::exp(0.5f * logvar) * es::randn_like(mean);
  // The latent's voxels remember their children, so in training the decoder goes back to those.
  const auto [middle, logits] = up.subdivide(coarse(latent));
  return es::binary_cross_entropy_with_logits(logits, es::subdivision(latent)) +
         es::binary_cross_entropy_with_logits(fine(middle), masks) +
         kDivergenceWeight * es::gaussian_kl(mean, logvar);
}

es::CoordinateSet Autoencoder::rebuild(const es::SparseTensor& masks) const {
  const es::NoGrad no_grad;
  const Sparse latent = es::drop_finer_scales(es::chunk<2>(es::eval(encoder(masks)), -1)[0]);
  const es::SparseTensor children = fine(up(coarse(latent))) > 0;
  return es::upsample(children, 2, children).coordinate_set();
}

}  // namespace vae

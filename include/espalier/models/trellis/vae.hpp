// The sparse compression VAE: levels of residual blocks, each level half as fine as its neighbour.
//
// The constructors take TRELLIS.2's arguments. With `use_fp16` the blocks are float16, and the
// layers at either end stay float32.
#pragma once

#include <array>
#include <vector>

#include "espalier/models/trellis/model.hpp"

namespace espalier::models::trellis {

/// Builds a block from its class name in TRELLIS.2. `args` are its arguments other than the widths.
nn::Module make_block(const Config& name, int channels, int out_channels, const Config& args,
                      bool pred_subdiv = true);

/// A Gaussian with a `mean` and a log-variance `logvar` at each of the coarsest voxels. `sample`
/// draws a latent from it.
struct Posterior {
  Sparse mean, logvar;

  Sparse sample(Generator& generator = default_generator()) const;
};

/// Encodes features on fine voxels as a latent on coarse ones. `kNames` lists the class names that
/// a configuration may give.
struct SparseUnetVaeEncoder : nn::ModuleBase<SparseUnetVaeEncoder> {
  static constexpr std::array kNames{"SparseUnetVaeEncoder"};

  BOOST_HANA_DEFINE_STRUCT(SparseUnetVaeEncoder, (nn::Linear, input_layer), (nn::Linear, to_latent),
                           (nn::ModuleListOf<nn::Sequential>, blocks));

  explicit SparseUnetVaeEncoder(const Config& args);

  /// `dtype` returns the dtype of the blocks, and `convert_to` casts their linear layers and
  /// convolutions.
  DType dtype() const { return dtype_of(blocks); }
  void convert_to(DType torso);

  /// Returns the distribution of the latent.
  Posterior posterior(const Sparse& x) const;
  /// Returns the mean of the posterior.
  Sparse operator()(const Sparse& x) const { return posterior(x).mean; }

 protected:
  SparseUnetVaeEncoder(const Config& args, int in_channels);
};

/// The result of a decoder.
struct Decoded {
  /// The output features, on the finest voxels.
  Sparse voxels;
  /// The logits of each subdivision, coarsest first, if the decoder predicts them.
  std::vector<SparseTensor> subs;
};

/// Decodes a latent to features on fine voxels. `kNames` lists the class names that a configuration
/// may give.
///
/// Voxels subdivide as in `nn::SparseResBlock3d`: by the guides if there are any, else to the
/// voxels that the encoder saw, else as predicted. Call `drop_finer_scales()` on an encoded latent
/// to make it forget the encoder's voxels.
struct SparseUnetVaeDecoder : nn::ModuleBase<SparseUnetVaeDecoder> {
  static constexpr std::array kNames{"SparseUnetVaeDecoder"};

  BOOST_HANA_DEFINE_STRUCT(SparseUnetVaeDecoder, (nn::Linear, output_layer),
                           (nn::Linear, from_latent), (nn::ModuleListOf<nn::Sequential>, blocks));

  explicit SparseUnetVaeDecoder(const Config& args);

  /// `dtype` returns the dtype of the blocks, and `convert_to` casts their linear layers and
  /// convolutions.
  DType dtype() const { return dtype_of(blocks); }
  void convert_to(DType torso);

  /// Returns how many times the decoder doubles the resolution.
  int subdivisions() const { return static_cast<int>(blocks.size()) - 1; }

  /// Decodes a latent. `guide_subs` may choose the children at each subdivision, coarsest first.
  /// Calling the module, `()`, returns only the voxels.
  Decoded decode(const Sparse& latent, const std::vector<SparseTensor>& guide_subs = {}) const;
  Sparse operator()(const Sparse& latent) const { return decode(latent).voxels; }

  /// Returns the voxels after the first `times` subdivisions, without computing features on them.
  CoordinateSet upsample(const Sparse& latent, int times) const;

  /// The steps of `decode`. `subdivide` runs one level, and `finish` what follows the last of them.
  nn::Subdivided subdivide(int level, Sparse h, const SparseTensor& guide = {}) const;
  Sparse finish(const Sparse& h) const;
  /// Returns the upsampling block that ends a level.
  const nn::SparseResBlock3d& up_block(int level) const;

 protected:
  SparseUnetVaeDecoder(const Config& args, int out_channels);

 private:
  Decoded ascend(const Sparse& latent, int times,
                 const std::vector<SparseTensor>& guide_subs) const;
};

/// A surface, stored on the voxels that it crosses.
struct DualGrid {
  /// [N, 3]: a point on the surface, measured in voxels from the lowest corner of its own voxel.
  SparseTensor vertices;
  /// Boolean [N, 3]: whether the surface crosses the voxel's edge along each axis.
  SparseTensor intersected;
  /// [N, 1]: a weight that chooses how quads are split into triangles. Only a decoder provides it.
  SparseTensor quad_lerp = {};
};

/// Encodes a surface as a shape latent. `kNames` lists the class names that a configuration may
/// give.
struct FlexiDualGridVaeEncoder : SparseUnetVaeEncoder {
  static constexpr std::array kNames{"FlexiDualGridVaeEncoder"};

  explicit FlexiDualGridVaeEncoder(const Config& args);

  Sparse operator()(const DualGrid& grid) const;
};

/// Decodes a shape latent to a surface. `kNames` lists the class names that a configuration may
/// give.
struct FlexiDualGridVaeDecoder : SparseUnetVaeDecoder {
  static constexpr std::array kNames{"FlexiDualGridVaeDecoder"};

  /// How far a vertex may lie outside its voxel.
  float voxel_margin;

  explicit FlexiDualGridVaeDecoder(const Config& args);

  /// Interprets the seven channels of `decode(latent).voxels` as a surface.
  DualGrid dual_grid(const Sparse& voxels) const;
};

}  // namespace espalier::models::trellis

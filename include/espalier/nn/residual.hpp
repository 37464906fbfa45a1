// Residual blocks of sparse convolutions, with TRELLIS.2's names and parameters. The last layer of
// each branch is initialised to zero.
#pragma once

#include <cstdint>
#include <optional>

#include "espalier/nn/conv.hpp"
#include "espalier/nn/linear.hpp"
#include "espalier/nn/norm.hpp"

namespace espalier::nn {

/// Computes `x + mlp(norm(conv(x)))`. The MLP's hidden layer has `mlp_ratio` times the channels.
struct SparseConvNeXtBlock3d : ModuleBase<SparseConvNeXtBlock3d> {
  BOOST_HANA_DEFINE_STRUCT(SparseConvNeXtBlock3d, (LayerNorm, norm), (SparseConv3d, conv),
                           (MLP, mlp));

  explicit SparseConvNeXtBlock3d(std::int64_t channels, double mlp_ratio = 4);

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
};

/// How a block changes the resolution, always by a factor of 2.
enum class Resample : std::uint8_t { none, downsample, upsample, spatial2channel, channel2spatial };

/// The options of `SparseResBlock3d`.
struct ResBlockOptions {
  /// Whether an upsampling block has `to_subdiv`, a layer that predicts which children exist.
  bool pred_subdiv = true;
};

/// The result of an upsampling block's `subdivide`.
struct Subdivided {
  /// The block's output, on the finer voxels.
  Lazy<SparseTensor> fine;
  /// [coarse rows, 8], positive for each child that is predicted. Undefined without `to_subdiv`.
  SparseTensor logits;
};

/// Two normalised convolutions with a skip connection. `resample` may change the resolution by 2.
/// When the block upsamples, its output voxels are the first of these that is available:
///
/// - The children that the guide given to `subdivide` selects.
/// - The finer voxels that the input was downsampled from, as in training. `subdivision(logits)` is
///   then the target for the prediction.
/// - The children for which `to_subdiv` predicts a positive logit.
struct SparseResBlock3d : ModuleBase<SparseResBlock3d> {
  BOOST_HANA_DEFINE_STRUCT(SparseResBlock3d, (LayerNorm, norm1), (LayerNorm, norm2),
                           (SparseConv3d, conv1), (SparseConv3d, conv2),
                           (std::optional<Linear>, skip_connection),
                           (std::optional<Linear>, to_subdiv));
  Resample resample;

  SparseResBlock3d(std::int64_t channels, std::int64_t out_channels, Resample how = Resample::none,
                   ResBlockOptions options = {});

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;

  /// Runs an upsampling block, and also returns the predicted logits. `guide` is [rows, 8], and is
  /// true or positive for each child to create. If the block has `to_subdiv`, this evaluates `x`.
  /// Throws if the block does not upsample, or has no way to choose the voxels.
  Subdivided subdivide(Lazy<SparseTensor> x, const SparseTensor& guide = {}) const;

 private:
  Lazy<SparseTensor> forward(const Lazy<SparseTensor>& x, const SparseTensor& mask) const;
  Lazy<SparseTensor> rescale(const Lazy<SparseTensor>& x, const SparseTensor& mask) const;
  Lazy<SparseTensor> skip(const Lazy<SparseTensor>& x) const;
};

/// A `SparseResBlock3d` that halves the resolution by `downsample`.
struct SparseResBlockDownsample3d : SparseResBlock3d {
  SparseResBlockDownsample3d(std::int64_t channels, std::int64_t out_channels)
      : SparseResBlock3d(channels, out_channels, Resample::downsample) {}
};

/// A `SparseResBlock3d` that doubles the resolution by `upsample`.
struct SparseResBlockUpsample3d : SparseResBlock3d {
  SparseResBlockUpsample3d(std::int64_t channels, std::int64_t out_channels,
                           ResBlockOptions options = {})
      : SparseResBlock3d(channels, out_channels, Resample::upsample, options) {}
};

/// A `SparseResBlock3d` that halves the resolution by `spatial2channel`.
struct SparseResBlockS2C3d : SparseResBlock3d {
  SparseResBlockS2C3d(std::int64_t channels, std::int64_t out_channels)
      : SparseResBlock3d(channels, out_channels, Resample::spatial2channel) {}
};

/// A `SparseResBlock3d` that doubles the resolution by `channel2spatial`.
struct SparseResBlockC2S3d : SparseResBlock3d {
  SparseResBlockC2S3d(std::int64_t channels, std::int64_t out_channels,
                      ResBlockOptions options = {})
      : SparseResBlock3d(channels, out_channels, Resample::channel2spatial, options) {}
};

}  // namespace espalier::nn

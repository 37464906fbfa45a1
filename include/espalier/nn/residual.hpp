// Residual blocks of convolutions. The last layer of each branch starts at zero.
#pragma once

#include <cstdint>
#include <optional>

#include "espalier/nn/conv.hpp"
#include "espalier/nn/linear.hpp"
#include "espalier/nn/norm.hpp"

namespace espalier::nn {

/// Computes x + mlp(norm(conv(x))).
struct SparseConvNeXtBlock3d : ModuleBase<SparseConvNeXtBlock3d> {
  BOOST_HANA_DEFINE_STRUCT(SparseConvNeXtBlock3d, (LayerNorm, norm), (SparseConv3d, conv),
                           (MLP, mlp));

  explicit SparseConvNeXtBlock3d(std::int64_t channels, double mlp_ratio = 4);

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
};

/// How a block changes the resolution, always by a factor of 2.
enum class Resample : std::uint8_t { none, downsample, upsample, spatial2channel, channel2spatial };

struct ResBlockOptions {
  /// Whether an upsampling block has `to_subdiv`, a layer that predicts which children exist.
  bool pred_subdiv = true;
};

struct Subdivided {
  Lazy<SparseTensor> fine;
  /// [coarse rows, 8], positive for each child that is predicted. Undefined without `to_subdiv`.
  SparseTensor logits;
};

/// Two normalised convolutions with a skip connection, and an optional change of resolution.
///
/// When it upsamples, it creates the child voxels that a guide selects. Without a guide, it
/// restores the finer voxels that its input was downsampled from, as in training. If there are
/// none, it creates the children that `to_subdiv` predicts.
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
  Subdivided subdivide(Lazy<SparseTensor> x, const SparseTensor& guide = {}) const;

 private:
  Lazy<SparseTensor> forward(const Lazy<SparseTensor>& x, const SparseTensor& mask) const;
  Lazy<SparseTensor> rescale(const Lazy<SparseTensor>& x, const SparseTensor& mask) const;
  Lazy<SparseTensor> skip(const Lazy<SparseTensor>& x) const;
};

// TRELLIS.2's names for the variants of `SparseResBlock3d`.

struct SparseResBlockDownsample3d : SparseResBlock3d {
  SparseResBlockDownsample3d(std::int64_t channels, std::int64_t out_channels)
      : SparseResBlock3d(channels, out_channels, Resample::downsample) {}
};

struct SparseResBlockUpsample3d : SparseResBlock3d {
  SparseResBlockUpsample3d(std::int64_t channels, std::int64_t out_channels,
                           ResBlockOptions options = {})
      : SparseResBlock3d(channels, out_channels, Resample::upsample, options) {}
};

struct SparseResBlockS2C3d : SparseResBlock3d {
  SparseResBlockS2C3d(std::int64_t channels, std::int64_t out_channels)
      : SparseResBlock3d(channels, out_channels, Resample::spatial2channel) {}
};

struct SparseResBlockC2S3d : SparseResBlock3d {
  SparseResBlockC2S3d(std::int64_t channels, std::int64_t out_channels,
                      ResBlockOptions options = {})
      : SparseResBlock3d(channels, out_channels, Resample::channel2spatial, options) {}
};

}  // namespace espalier::nn

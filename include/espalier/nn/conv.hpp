// Sparse convolutions and changes of scale as modules, with TRELLIS.2's names and parameters. A
// weight is [Co, Kx, Ky, Kz, Ci / groups], and a bias is [Co].
#pragma once

#include <cstdint>
#include <optional>

#include "espalier/nn/module_base.hpp"
#include "espalier/ops/scale.hpp"

namespace espalier::nn {

/// The options of `SparseConv3d` and `SparseConvTranspose3d`.
struct ConvOptions {
  /// The step between output voxels.
  Int3 stride = 1;
  /// The spacing between kernel positions.
  Int3 dilation = 1;
  /// The padding on each side. Giving it, even as 0, makes `SparseConv3d` a regular convolution.
  std::optional<Int3> padding = {};
  /// The number of channel groups.
  std::int64_t groups = 1;
  /// Whether the layer has a bias.
  bool bias = true;
  /// Extends the high side of a declared grid. Only `SparseConvTranspose3d` accepts it.
  Int3 output_padding = 0;
};

/// Applies `subm_conv`, which keeps the voxels. If its `options` have a stride other than 1 or a
/// padding, it applies `conv` instead.
struct SparseConv3d : ModuleBase<SparseConv3d> {
  BOOST_HANA_DEFINE_STRUCT(SparseConv3d, (Parameter, weight), (Parameter, bias));
  ConvOptions options;

  SparseConv3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size,
               const ConvOptions& conv_options = {});

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
};

/// The options of `SubMConv3d`. `dilation`, `groups` and `bias` are as in `ConvOptions`.
struct SubMConvOptions {
  Int3 dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

/// Applies `subm_conv`, under spconv's name. It always keeps the voxels.
struct SubMConv3d : SparseConv3d {
  SubMConv3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size,
             const SubMConvOptions& conv_options = {})
      : SparseConv3d(in_channels, out_channels, kernel_size,
                     {.dilation = conv_options.dilation,
                      .groups = conv_options.groups,
                      .bias = conv_options.bias}) {}
};

/// The options of `SparseInverseConv3d`. `groups` and `bias` are as in `ConvOptions`.
struct InverseConvOptions {
  std::int64_t groups = 1;
  bool bias = true;
};

/// Applies `inverse_conv` in `groups` channel groups. It uses the stride, padding and dilation of
/// the op that it inverts.
struct SparseInverseConv3d : ModuleBase<SparseInverseConv3d> {
  BOOST_HANA_DEFINE_STRUCT(SparseInverseConv3d, (Parameter, weight), (Parameter, bias));
  std::int64_t groups;

  SparseInverseConv3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size,
                      InverseConvOptions options = {});

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
};

/// Applies `conv_transpose` with its `options`, which creates new voxels.
struct SparseConvTranspose3d : ModuleBase<SparseConvTranspose3d> {
  BOOST_HANA_DEFINE_STRUCT(SparseConvTranspose3d, (Parameter, weight), (Parameter, bias));
  ConvOptions options;

  SparseConvTranspose3d(std::int64_t in_channels, std::int64_t out_channels, Int3 kernel_size,
                        const ConvOptions& conv_options = {});

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
};

/// Applies `downsample` by `factor`, reducing the children by `mode`.
struct SparseDownsample : ModuleBase<SparseDownsample> {
  BOOST_HANA_DEFINE_STRUCT(SparseDownsample);
  Int3 factor;
  Reduction mode;

  explicit SparseDownsample(Int3 by = 2, Reduction op = Reduction::mean);

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
};

/// Applies `upsample` by `factor`. An optional boolean mask [N, children] selects the new voxels.
struct SparseUpsample : ModuleBase<SparseUpsample> {
  BOOST_HANA_DEFINE_STRUCT(SparseUpsample);
  Int3 factor;

  explicit SparseUpsample(Int3 by = 2);

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x, const detail::Evaluated& mask) const;
};

/// Applies `spatial2channel` by `factor`.
struct SparseSpatial2Channel : ModuleBase<SparseSpatial2Channel> {
  BOOST_HANA_DEFINE_STRUCT(SparseSpatial2Channel);
  Int3 factor;

  explicit SparseSpatial2Channel(Int3 by = 2);

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
};

/// Applies `channel2spatial` by `factor`. An optional boolean mask [N, children] selects the new
/// voxels.
struct SparseChannel2Spatial : ModuleBase<SparseChannel2Spatial> {
  BOOST_HANA_DEFINE_STRUCT(SparseChannel2Spatial);
  Int3 factor;

  explicit SparseChannel2Spatial(Int3 by = 2);

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;
  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x, const detail::Evaluated& mask) const;
};

}  // namespace espalier::nn

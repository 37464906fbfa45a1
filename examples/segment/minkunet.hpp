// A small MinkUNet: residual blocks at three scales, joined by strided convolutions.
#pragma once

#include <espalier/nn.hpp>

namespace es = espalier;

namespace segment {

namespace nn = es::nn;
using Sparse = es::Lazy<es::SparseTensor>;

struct Residual : nn::ModuleBase<Residual> {
  BOOST_HANA_DEFINE_STRUCT(Residual, (nn::Sequential, branch));

  explicit Residual(int channels);

  Sparse operator()(const Sparse& x) const { return es::relu(x + branch(x)); }
};

struct MinkUNet : nn::ModuleBase<MinkUNet> {
  BOOST_HANA_DEFINE_STRUCT(MinkUNet, (nn::Sequential, stem), (nn::ModuleList, down),
                           (nn::ModuleList, up), (nn::ModuleList, merge), (nn::Linear, classifier));

  MinkUNet(int in_channels, int channels, int classes);

  /// Each voxel's logits.
  Sparse operator()(const Sparse& x) const;
};

}  // namespace segment

// Point Transformer V3's block: a convolution as the position embedding, attention and an MLP.
#pragma once

#include "models/point_transformer/patches.hpp"

namespace espalier::models {

struct PatchAttention : nn::ModuleBase<PatchAttention> {
  BOOST_HANA_DEFINE_STRUCT(PatchAttention, (nn::Linear, qkv), (nn::Linear, proj),
                           (nn::Dropout, proj_drop));
  int heads;
  float attn_drop;

  PatchAttention(int channels, int num_heads, const PointTransformerV3Config& config);

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x, const Patches& patches) const;
};

struct PointBlock : nn::ModuleBase<PointBlock> {
  BOOST_HANA_DEFINE_STRUCT(PointBlock, (nn::Sequential, cpe), (nn::Sequential, norm1),
                           (PatchAttention, attn), (nn::Sequential, norm2), (nn::Sequential, mlp),
                           (nn::DropPath, drop_path));

  PointBlock(int channels, int heads, float drop, const PointTransformerV3Config& config);

  /// The convolution reads `context`, which is on the same voxels as `x`.
  Lazy<SparseTensor> operator()(Lazy<SparseTensor> x, const Lazy<SparseTensor>& context,
                                const Patches& patches) const;
};

}  // namespace espalier::models

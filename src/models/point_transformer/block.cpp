#include "models/point_transformer/block.hpp"

namespace espalier::models {
namespace {

struct PointMlp : nn::ModuleBase<PointMlp> {
  BOOST_HANA_DEFINE_STRUCT(PointMlp, (nn::Linear, fc1), (nn::Linear, fc2), (nn::Dropout, drop));

  PointMlp(int channels, int hidden, float p)
      : fc1(channels, hidden), fc2(hidden, channels), drop(p) {}

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const {
    return drop(fc2(drop(gelu(fc1(x)))));
  }
};

}  // namespace

PatchAttention::PatchAttention(int channels, int num_heads, const PointTransformerV3Config& config)
    : qkv(channels, std::int64_t{3} * channels, {.bias = config.qkv_bias}),
      proj(channels, channels),
      proj_drop(config.proj_drop),
      heads(num_heads),
      attn_drop(detail::dropout_probability(config.attn_drop)) {}

Lazy<SparseTensor> PatchAttention::operator()(const Lazy<SparseTensor>& x,
                                              const Patches& patches) const {
  const auto parts = unbind(qkv(x).reshape({3, heads, -1}), 1);
  const auto mixed =
      attention(index_select(parts[0], patches.queries), index_select(parts[1], patches.keys),
                index_select(parts[2], patches.keys), {.dropout = is_training() ? attn_drop : 0});
  return proj_drop(proj(index_select(mixed.reshape(-1), patches.inverse)));
}

PointBlock::PointBlock(int channels, int heads, float drop, const PointTransformerV3Config& config)
    : cpe{nn::SubMConv3d(channels, channels, 3), nn::Linear(channels, channels),
          nn::LayerNorm(channels)},
      norm1{nn::LayerNorm(channels)},
      attn(channels, heads, config),
      norm2{nn::LayerNorm(channels)},
      mlp{PointMlp(channels, channels * config.mlp_ratio, config.proj_drop)},
      drop_path(drop) {}

Lazy<SparseTensor> PointBlock::operator()(Lazy<SparseTensor> x, const Lazy<SparseTensor>& context,
                                          const Patches& patches) const {
  // Pointcept drops the branch for single voxels, not for whole items.
  const auto add = [&](const Lazy<SparseTensor>& branch) {
    x = x + branch.replace(drop_path(branch.feats()));
  };
  x = x + cpe(context);
  add(attn(norm1(x), patches));
  add(mlp(norm2(x)));
  return x;
}

}  // namespace espalier::models

// Point Transformer V3 (Wu et al., 2024). Its options, defaults and state dict are Pointcept's,
// except that `enable_rpe`, `pre_norm = False` and the `pdnorm` options are absent.
#pragma once

#include <cstdint>
#include <vector>

#include "espalier/nn.hpp"

namespace espalier::models {

/// A space-filling curve. The `_trans` ones swap x and y.
enum class Curve : std::uint8_t { z, z_trans, hilbert, hilbert_trans };

/// The options of `PointTransformerV3`. A `PerStage` has one number for each stage.
struct PointTransformerV3Config {
  using PerStage = std::vector<int>;

  /// The number of input features.
  int in_channels = 6;
  /// The curves along which the voxels are serialised. The blocks of a stage use them in turn.
  std::vector<Curve> order = {Curve::z, Curve::z_trans, Curve::hilbert, Curve::hilbert_trans};
  /// The downsampling factor before each stage but the first. Each is a power of two.
  PerStage stride = {2, 2, 2, 2};
  /// For each encoder stage, `enc_depths` is the number of blocks, `enc_channels` the width,
  /// `enc_num_head` the number of heads, and `enc_patch_size` the voxels in an attention patch.
  PerStage enc_depths = {2, 2, 2, 6, 2};
  PerStage enc_channels = {32, 64, 128, 256, 512};
  PerStage enc_num_head = {2, 4, 8, 16, 32};
  PerStage enc_patch_size = {1024, 1024, 1024, 1024, 1024};
  /// `dec_depths`, `dec_channels`, `dec_num_head` and `dec_patch_size` are the same for the
  /// decoder. It has one stage fewer, and its finest stage comes first.
  PerStage dec_depths = {2, 2, 2, 2};
  PerStage dec_channels = {64, 64, 128, 256};
  PerStage dec_num_head = {4, 4, 8, 16};
  PerStage dec_patch_size = {1024, 1024, 1024, 1024};
  /// The width of each MLP's hidden layer, as a multiple of the channels.
  int mlp_ratio = 4;
  /// Whether the projection to queries, keys and values has a bias.
  bool qkv_bias = true;
  /// The dropout of the attention weights and of the projections, and the stochastic depth.
  float attn_drop = 0, proj_drop = 0, drop_path = 0.3f;
  /// Whether each stage takes the curves in a random order. It does so only in training mode, so
  /// inference is repeatable.
  bool shuffle_orders = true;
  /// Leaves out the decoder, so that the result is on the coarsest voxels.
  bool cls_mode = false;
};

/// The backbone. Attention runs within patches, which are runs of voxels along a curve. The patches
/// are those of Pointcept's FlashAttention path, but attention runs in the model's dtype.
class PointTransformerV3 : public nn::ModuleBase<PointTransformerV3> {
 public:
  explicit PointTransformerV3(const PointTransformerV3Config& config = {});
  PointTransformerV3(const PointTransformerV3& other);
  PointTransformerV3& operator=(const PointTransformerV3& other);
  ~PointTransformerV3();

  /// Computes the features. The coordinates of `x` are Pointcept's `grid_coord`, and must not be
  /// negative.
  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;

  /// Returns the number of channels in the result.
  int out_channels() const;

 private:
  friend class detail::Collector;
  struct EncoderStage;
  struct DecoderStage;

  void espalier_detail_collect(const detail::Collector& collector) const;

  PointTransformerV3Config config_;
  nn::SubMConv3d stem_conv_;
  nn::BatchNorm stem_norm_;
  std::vector<EncoderStage> encoder_;
  std::vector<DecoderStage> decoder_;
};

/// Pointcept's `DefaultSegmentorV2`: the backbone and a linear head, which returns each voxel's
/// logits, [N, classes].
struct PointSegmentor : nn::ModuleBase<PointSegmentor> {
  BOOST_HANA_DEFINE_STRUCT(PointSegmentor, (PointTransformerV3, backbone), (nn::Linear, seg_head));

  explicit PointSegmentor(int classes, const PointTransformerV3Config& config = {})
      : backbone(config), seg_head(backbone.out_channels(), classes) {}

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const { return seg_head(backbone(x)); }
};

}  // namespace espalier::models

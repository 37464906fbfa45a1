// Point Transformer V3 (Wu et al., 2024). Its options and state dict have Pointcept's names.
#pragma once

#include <cstdint>
#include <vector>

#include "espalier/nn.hpp"

namespace espalier::models {

/// A space-filling curve. The `_trans` ones swap x and y.
enum class Curve : std::uint8_t { z, z_trans, hilbert, hilbert_trans };

struct PointTransformerV3Config {
  using PerStage = std::vector<int>;

  int in_channels = 6;
  /// The blocks of a stage take these in turn.
  std::vector<Curve> order = {Curve::z, Curve::z_trans, Curve::hilbert, Curve::hilbert_trans};
  /// Powers of two, one for each stage but the first.
  PerStage stride = {2, 2, 2, 2};
  PerStage enc_depths = {2, 2, 2, 6, 2};
  PerStage enc_channels = {32, 64, 128, 256, 512};
  PerStage enc_num_head = {2, 4, 8, 16, 32};
  PerStage enc_patch_size = {1024, 1024, 1024, 1024, 1024};
  /// The decoder has one stage fewer. Its finest comes first.
  PerStage dec_depths = {2, 2, 2, 2};
  PerStage dec_channels = {64, 64, 128, 256};
  PerStage dec_num_head = {4, 4, 8, 16};
  PerStage dec_patch_size = {1024, 1024, 1024, 1024};
  int mlp_ratio = 4;
  bool qkv_bias = true;
  float attn_drop = 0, proj_drop = 0, drop_path = 0.3f;
  /// Whether each stage takes the curves in a random order, in training mode.
  bool shuffle_orders = true;
  /// Leaves out the decoder, so that the result is on the coarsest voxels.
  bool cls_mode = false;
};

/// The backbone. Attention runs within patches: runs of voxels along a curve.
class PointTransformerV3 : public nn::ModuleBase<PointTransformerV3> {
 public:
  explicit PointTransformerV3(const PointTransformerV3Config& config = {});
  PointTransformerV3(const PointTransformerV3& other);
  PointTransformerV3& operator=(const PointTransformerV3& other);
  ~PointTransformerV3();

  /// Coordinates must not be negative.
  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const;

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

/// Pointcept's `DefaultSegmentorV2`, which gives each voxel's logits.
struct PointSegmentor : nn::ModuleBase<PointSegmentor> {
  BOOST_HANA_DEFINE_STRUCT(PointSegmentor, (PointTransformerV3, backbone), (nn::Linear, seg_head));

  explicit PointSegmentor(int classes, const PointTransformerV3Config& config = {})
      : backbone(config), seg_head(backbone.out_channels(), classes) {}

  Lazy<SparseTensor> operator()(const Lazy<SparseTensor>& x) const { return seg_head(backbone(x)); }
};

}  // namespace espalier::models

// The diffusion transformer over a structured latent's voxels.
#pragma once

#include <array>

#include "espalier/models/trellis/model.hpp"

namespace espalier::models::trellis {

/// Embeds timesteps, [items], as [items, channels]: cosines and sines, then an MLP.
struct TimestepEmbedder : nn::ModuleBase<TimestepEmbedder> {
  BOOST_HANA_DEFINE_STRUCT(TimestepEmbedder, (nn::MLP, mlp));

  explicit TimestepEmbedder(int channels);

  Dense operator()(const Dense& t) const;
};

/// Predicts the velocity of a noisy latent. The constructor takes TRELLIS.2's arguments.
struct SLatFlowModel : nn::ModuleBase<SLatFlowModel> {
  /// The class names that a configuration may give. The elastic model differs only in how it saves
  /// memory in training.
  static constexpr std::array kNames{"SLatFlowModel", "ElasticSLatFlowModel"};

  BOOST_HANA_DEFINE_STRUCT(SLatFlowModel, (TimestepEmbedder, t_embedder),
                           (nn::SequentialOf<Tensor>, adaLN_modulation), (nn::Linear, input_layer),
                           (nn::ModuleListOf<nn::ModulatedSparseTransformerCrossBlock>, blocks),
                           (nn::Linear, out_layer));
  int in_channels, cond_channels, out_channels;
  /// If false, an absolute position embedding is added to the input instead.
  bool use_rope;

  explicit SLatFlowModel(const Config& args);

  /// The dtype of the transformer blocks, and so of their activations.
  DType dtype() const { return dtype_of(blocks); }
  /// Casts the blocks' linear layers. Unlike `to`, it leaves the norms and the input and output
  /// layers unchanged.
  void convert_to(DType torso);

  /// `t` is [items], from 0 to 1000. `concat_cond` gives further channels on the voxels of `x`.
  Sparse operator()(Sparse x, const Dense& t, const nn::Context& cond,
                    const Sparse& concat_cond = {}) const;

  /// The same in two steps. `project` returns each block's keys and values, as expressions. Once
  /// they are evaluated, they serve every sampling step.
  std::vector<nn::KeysAndValues> project(const nn::Context& cond) const;
  Sparse operator()(Sparse x, const Dense& t, const std::vector<nn::KeysAndValues>& projected,
                    const Sparse& concat_cond = {}) const;

 private:
  void initialize_weights(bool scaled);
};

}  // namespace espalier::models::trellis

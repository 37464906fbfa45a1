// The diffusion transformer over a structured latent's voxels.
#pragma once

#include <array>

#include "espalier/models/trellis/model.hpp"

namespace espalier::models::trellis {

/// Embeds timesteps [B] as [B, channels], by cosines and sines followed by an MLP.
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
  /// The channels of the input, of the condition and of the predicted velocity.
  int in_channels, cond_channels, out_channels;
  /// Whether attention uses `rope`. If not, an absolute position embedding is added to the input.
  bool use_rope;

  explicit SLatFlowModel(const Config& args);

  /// Returns the dtype of the transformer blocks, and so of their activations.
  DType dtype() const { return dtype_of(blocks); }
  /// Casts the blocks' linear layers. Unlike `to`, it leaves the norms and the input and output
  /// layers unchanged.
  void convert_to(DType torso);

  /// Predicts the velocity of the latent `x` at the timesteps `t`, [B], which run from 0 to 1000.
  /// `cond` holds the picture's features, and `concat_cond` may add channels on the voxels of `x`.
  Sparse operator()(Sparse x, const Dense& t, const nn::Context& cond,
                    const Sparse& concat_cond = {}) const;

  /// The same prediction in two steps. `project` returns each block's keys and values as
  /// expressions. Evaluate them once, and pass them to `operator()` at every sampling step.
  std::vector<nn::KeysAndValues> project(const nn::Context& cond) const;
  Sparse operator()(Sparse x, const Dense& t, const std::vector<nn::KeysAndValues>& projected,
                    const Sparse& concat_cond = {}) const;

 private:
  void initialize_weights(bool scaled);
};

}  // namespace espalier::models::trellis

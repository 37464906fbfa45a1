// DINOv3 and DINOv2, the vision transformers whose features condition the flows.
#pragma once

#include <optional>

#include "espalier/models/trellis/model.hpp"

namespace espalier::models::trellis {

/// The parts have the names of Hugging Face's DINOv3. `from_pretrained` renames DINOv2's.
struct ImageEncoder : nn::ModuleBase<ImageEncoder> {
  struct Patches {
    BOOST_HANA_DEFINE_STRUCT(Patches, (nn::Parameter, weight), (nn::Parameter, bias));
  };
  struct Embeddings {
    BOOST_HANA_DEFINE_STRUCT(Embeddings, (Patches, patch_embeddings), (nn::Parameter, cls_token),
                             (nn::Parameter, register_tokens),
                             (nn::Parameter, position_embeddings));
  };
  struct Attention {
    BOOST_HANA_DEFINE_STRUCT(Attention, (nn::Linear, q_proj), (nn::Linear, k_proj),
                             (nn::Linear, v_proj), (nn::Linear, o_proj));
  };
  struct FeedForward {
    BOOST_HANA_DEFINE_STRUCT(FeedForward, (std::optional<nn::Linear>, gate_proj),
                             (nn::Linear, up_proj), (nn::Linear, down_proj));
  };
  struct Scale {
    BOOST_HANA_DEFINE_STRUCT(Scale, (nn::Parameter, lambda1));
  };
  struct Layer {
    BOOST_HANA_DEFINE_STRUCT(Layer, (nn::LayerNorm, norm1), (Attention, attention),
                             (Scale, layer_scale1), (nn::LayerNorm, norm2), (FeedForward, mlp),
                             (Scale, layer_scale2));
  };

  BOOST_HANA_DEFINE_STRUCT(ImageEncoder, (Embeddings, embeddings), (std::vector<Layer>, layer),
                           (nn::Activation, activation));
  /// DINOv3 rotates its queries and keys by their positions. DINOv2 adds learned positions instead.
  bool is_v3;
  int channels, heads, patch_size;
  double rope_theta;

  /// `config` is the config.json of a Hugging Face folder.
  explicit ImageEncoder(const Config& config);
  static ImageEncoder from_pretrained(const std::string& folder, Device device = {});
  /// Maps the tensors of such a folder, under the names that they have here.
  static nn::StateDict map_weights(const std::string& folder);

  /// Casts the layers' products. The sums that they add to stay float32.
  void convert_to(DType torso);

  /// The size of picture that TRELLIS.2 gives this encoder for flows of that `resolution`.
  int picture_size(int resolution) const;

  /// From `pixel_values`, [items, height, width, 3], to [items, tokens, channels]. The tokens are
  /// the class token, the registers and the patches. As in TRELLIS.2, the last norm has no weights.
  Tensor operator()(const Dense& pixels) const;

 private:
  Dense embed(const Dense& pixels) const;
  Dense learned_positions(std::int64_t rows, std::int64_t columns) const;
};

}  // namespace espalier::models::trellis

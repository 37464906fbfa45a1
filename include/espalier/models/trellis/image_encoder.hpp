// DINOv3 and DINOv2, the vision transformers whose features condition the flows.
#pragma once

#include <optional>

#include "espalier/models/trellis/model.hpp"

namespace espalier::models::trellis {

/// The image encoder. Its parts have the names of Hugging Face's DINOv3, and `from_pretrained`
/// renames DINOv2's. `Patches`, `Embeddings`, `Attention`, `FeedForward`, `Scale` and `Layer` group
/// those parts.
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
  /// True for DINOv3, which rotates its queries and keys by their positions. DINOv2 adds learned
  /// position embeddings instead.
  bool is_v3;
  /// The width of a token, the number of attention heads, and the side of a patch in pixels.
  int channels, heads, patch_size;
  /// The base of DINOv3's rotation frequencies.
  double rope_theta;

  /// `config` is the config.json of a Hugging Face folder.
  explicit ImageEncoder(const Config& config);
  /// Loads the encoder from a Hugging Face folder.
  static ImageEncoder from_pretrained(const std::string& folder, Device device = {});
  /// Memory-maps the weights in a Hugging Face folder, and renames them to this module's names.
  static nn::StateDict map_weights(const std::string& folder);

  /// Casts the weights of the layers' matrix products to the dtype `torso`. The residual stream
  /// stays float32.
  void convert_to(DType torso);

  /// Returns the picture size that TRELLIS.2 feeds this encoder for flows of the given
  /// `resolution`.
  int picture_size(int resolution) const;

  /// Encodes the result of `pixel_values`, [B, height, width, 3], as [B, tokens, channels]. The
  /// tokens are the class token, the registers and the patches. As in TRELLIS.2, the last norm has
  /// no weights.
  Tensor operator()(const Dense& pixels) const;

 private:
  Dense embed(const Dense& pixels) const;
  Dense learned_positions(std::int64_t rows, std::int64_t columns) const;
};

}  // namespace espalier::models::trellis

#include "espalier/models/trellis/image_encoder.hpp"

#include <cmath>
#include <numbers>

namespace espalier::models::trellis {
namespace {

constexpr int kV2PictureSize = 518;

int positive(const Config& config, const std::string& key) {
  const int value = config.get<int>(key);
  if (value < 1) config[key].refuse("must be positive");
  return value;
}

nn::Parameter normal_parameter(const Shape& shape) {
  nn::Parameter parameter(zeros(shape));
  nn::init::normal(parameter, 0, 0.02f);
  return parameter;
}

ImageEncoder::Layer make_layer(const Config& config, int channels, bool is_v3) {
  const auto linear = [&](int from, int to, const char* key, bool otherwise = true) {
    return nn::Linear(from, to, {.bias = config.get(key, otherwise)});
  };
  const auto project = [&](const char* key, bool otherwise = true) {
    return is_v3 ? linear(channels, channels, key, otherwise)
                 : linear(channels, channels, "qkv_bias");
  };
  const auto norm = [&] {
    return nn::LayerNorm(channels, {.eps = config.get("layer_norm_eps", is_v3 ? 1e-5f : 1e-6f)});
  };
  const int hidden =
      is_v3 ? positive(config, "intermediate_size") : int(channels * config.get("mlp_ratio", 4.));
  std::optional<nn::Linear> gate;
  if (config.get("use_gated_mlp", false)) gate = linear(channels, hidden, "mlp_bias");
  return {norm(),
          {project("query_bias"), project("key_bias", false), project("value_bias"),
           linear(channels, channels, "proj_bias")},
          {nn::Parameter(ones({channels}))},
          norm(),
          {gate, linear(channels, hidden, "mlp_bias"), linear(hidden, channels, "mlp_bias")},
          {nn::Parameter(ones({channels}))}};
}

/// Gives a checkpoint's tensors our names, and leaves out those that the features do not use.
nn::StateDict renamed(const nn::StateDict& stored) {
  using Pair = std::pair<std::string_view, std::string_view>;
  nn::StateDict state;
  for (const auto& [key, tensor] : stored) {
    if (key.starts_with("norm.") || key.starts_with("layernorm.") || key.ends_with("mask_token"))
      continue;
    std::string name = key;
    for (const auto& [theirs, ours] : {Pair{"model.layer.", "layer."},
                                       {"encoder.layer.", "layer."},
                                       {".projection.", "."},
                                       {".attention.query.", ".q_proj."},
                                       {".attention.key.", ".k_proj."},
                                       {".attention.value.", ".v_proj."},
                                       {".output.dense.", ".o_proj."},
                                       {".fc1.", ".up_proj."},
                                       {".fc2.", ".down_proj."}}) {
      if (const std::size_t at = name.find(theirs); at != std::string::npos)
        name.replace(at, theirs.size(), ours);
    }
    if (tensor.numel() > 0) state.emplace(name, tensor);
  }
  return state;
}

/// DINOv3's rotary embedding. The two halves of a head are the two parts of complex numbers. Half
/// of those turn with the patch's row and half with its column; other tokens do not turn.
class Rotation {
 public:
  Rotation(const ImageEncoder& model, std::int64_t tokens, std::int64_t rows, std::int64_t columns,
           Device device) {
    const int frequencies = model.channels / model.heads / 4;
    std::vector<float> values((tokens - rows * columns) * 2 * frequencies);
    const auto add = [&](std::int64_t place, std::int64_t count) {
      const double turns = double(2 * place + 1) / double(count) - 1;
      for (int i = 0; i < frequencies; ++i) {
        const double slowness = std::pow(model.rope_theta, double(i) / frequencies);
        values.push_back(float(2 * std::numbers::pi * turns / slowness));
      }
    };
    for (std::int64_t patch = 0; patch < rows * columns; ++patch) {
      add(patch / columns, rows);
      add(patch % columns, columns);
    }
    const Tensor angles = Tensor(values, {tokens, 1, 2 * frequencies}).to(device);
    cosines_ = cat({cos(angles), cos(angles)}, -1);
    sines_ = cat({Dense(-sin(angles)), Dense(sin(angles))}, -1);
  }

  Dense operator()(const Dense& x) const {
    const auto [real, imaginary] = chunk<2>(x, -1);
    return (x * cosines_ + cat({imaginary, real}, -1) * sines_).to(x.dtype());
  }

 private:
  Tensor cosines_, sines_;
};

}  // namespace

ImageEncoder::ImageEncoder(const Config& config)
    : activation(config.choice("hidden_act", {"gelu", "silu"}) == 0 ? nn::Activation(nn::GELU())
                                                                    : nn::SiLU()),
      is_v3(config.choice("model_type", {"dinov3_vit", "dinov2"}) == 0),
      channels(positive(config, "hidden_size")),
      heads(positive(config, "num_attention_heads")),
      patch_size(positive(config, "patch_size")),
      rope_theta(config.get("rope_theta", 100.)) {
  if (config.get("use_swiglu_ffn", false)) config["use_swiglu_ffn"].refuse("is not supported");
  if (channels % (std::int64_t(heads) * (is_v3 ? 4 : 1)) != 0)
    config["num_attention_heads"].refuse("does not fit the hidden_size");
  embeddings.patch_embeddings = {normal_parameter({channels, 3, patch_size, patch_size}),
                                 nn::Parameter(zeros({channels}))};
  embeddings.cls_token = normal_parameter({1, 1, channels});
  if (const int registers = config.get("num_register_tokens", 0); registers > 0)
    embeddings.register_tokens = normal_parameter({1, registers, channels});
  if (!is_v3) {
    const std::int64_t side = positive(config, "image_size") / patch_size;
    embeddings.position_embeddings = normal_parameter({1, 1 + side * side, channels});
  }
  for (int i = positive(config, "num_hidden_layers"); i > 0; --i)
    layer.push_back(make_layer(config, channels, is_v3));
}

ImageEncoder ImageEncoder::from_pretrained(const std::string& folder, Device device) {
  ImageEncoder model(Config::read(folder + "/config.json"));
  model.to(device).eval().load_state_dict(map_weights(folder));
  return model;
}

nn::StateDict ImageEncoder::map_weights(const std::string& folder) {
  return renamed(map_checkpoint(folder).tensors);
}

void ImageEncoder::convert_to(DType torso) {
  nn::Named<nn::Parameter> parameters = named_parameters();
  std::erase_if(parameters, [](const auto& each) { return each.first.starts_with("embeddings"); });
  convert_products(parameters, torso);
}

int ImageEncoder::picture_size(int resolution) const { return is_v3 ? resolution : kV2PictureSize; }

Dense ImageEncoder::learned_positions(std::int64_t rows, std::int64_t columns) const {
  Dense grid = slice(embeddings.position_embeddings, 1, {1});
  const auto side = std::lround(std::sqrt(grid.shape()[1]));
  if (rows == side && columns == side) return grid;
  return interpolate(
             grid.reshape({1, side, side, channels}),
             {.size = {rows, columns}, .mode = Interpolation::cubic, .channels = Channels::last})
      .reshape({1, -1, channels});
}

Dense ImageEncoder::embed(const Dense& pixels) const {
  const auto& [weight, bias] = embeddings.patch_embeddings;
  const Dense grid = conv2d(pixels, weight, bias, patch_size, 0, 1, 1, Channels::last);
  const Shape shape = grid.shape();
  Dense patches = grid.reshape({shape[0], -1, channels}), first = embeddings.cls_token.value();
  if (!is_v3) {
    patches = patches + learned_positions(shape[1], shape[2]);
    first = first + slice(embeddings.position_embeddings, 1, {0, 1});
  }
  if (embeddings.register_tokens.defined())
    first = cat({first, Dense(embeddings.register_tokens.value())}, 1);
  return cat({Dense(repeat_interleave(first, shape[0], 0)), patches}, 1);
}

Tensor ImageEncoder::operator()(const Dense& pixels) const {
  const Shape shape = pixels.shape();
  if (shape.rank() != 4 || shape[3] != 3) {
    throw Error("ImageEncoder: the pixels must be [items, height, width, 3], but are " +
                to_string(shape));
  }
  Tensor h = embed(pixels);
  const std::int64_t items = shape[0], tokens = h.shape()[1];
  std::optional<Rotation> rotation;
  if (is_v3)
    rotation.emplace(*this, tokens, shape[1] / patch_size, shape[2] / patch_size, h.device());
  const auto by_head = [&](const Dense& x) -> Dense {
    return x.reshape({items, tokens, heads, -1});
  };
  const auto placed = [&](const Dense& x) { return rotation ? (*rotation)(x) : x; };

  for (const auto& [norm1, attention, scale1, norm2, mlp, scale2] : layer) {
    const DType torso = mlp.up_proj.weight.dtype();
    const Tensor x = norm1(h).to(torso);
    const Dense mixed =
        espalier::attention(placed(by_head(attention.q_proj(x))),
                            placed(by_head(attention.k_proj(x))), by_head(attention.v_proj(x)));
    h = h + scale1.lambda1 * attention.o_proj(mixed.reshape({items, tokens, channels}));

    const Dense y = norm2(h).to(torso), up = mlp.up_proj(y);
    const Dense hidden =
        mlp.gate_proj ? Dense(activation((*mlp.gate_proj)(y)) * up) : activation(up);
    h = h + scale2.lambda1 * mlp.down_proj(hidden);
  }
  return layer_norm(h);
}

}  // namespace espalier::models::trellis

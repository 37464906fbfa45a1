#include "espalier/models/trellis/flow.hpp"

#include <cmath>

namespace espalier::models::trellis {
namespace {

constexpr int kFrequencies = 128;
constexpr double kMaxPeriod = 10000;

Tensor frequencies(Device device) {
  std::vector<float> values(kFrequencies);
  for (int i = 0; i < kFrequencies; ++i) {
    values[i] = static_cast<float>(std::pow(kMaxPeriod, -double(i) / kFrequencies));
  }
  return Tensor(values, {kFrequencies}).to(device);
}

int num_heads(const Config& args) {
  if (args.has("num_heads")) return args.get<int>("num_heads");
  const int size = args.get("num_head_channels", 64);
  if (size <= 0) args["num_head_channels"].refuse("must be positive");
  return args.get<int>("model_channels") / size;
}

void zero(const nn::Named<nn::Parameter>& parameters) {
  for (const auto& entry : parameters) nn::init::zeros(entry.second);
}

}  // namespace

TimestepEmbedder::TimestepEmbedder(int channels) : mlp(2 * kFrequencies, channels, channels) {}

Dense TimestepEmbedder::operator()(const Dense& t) const {
  if (t.ndim() != 1) throw Error("t must be [items], but is " + to_string(t.shape()));
  const Dense angles = unsqueeze(t.float32(), 1) * frequencies(t.device());
  return mlp(cat({cos(angles), sin(angles)}, 1));
}

SLatFlowModel::SLatFlowModel(const Config& args)
    : t_embedder(args.get<int>("model_channels")),
      input_layer(args.get<int>("in_channels"), args.get<int>("model_channels")),
      out_layer(args.get<int>("model_channels"), args.get<int>("out_channels")),
      in_channels(args.get<int>("in_channels")),
      cond_channels(args.get<int>("cond_channels")),
      out_channels(args.get<int>("out_channels")),
      use_rope(args.choice("pe_mode", {"ape", "rope"}) == 1) {
  args.allow({"resolution", "in_channels", "model_channels", "cond_channels", "out_channels",
              "num_blocks", "num_heads", "num_head_channels", "mlp_ratio", "pe_mode", "rope_freq",
              "dtype", "use_checkpoint", "share_mod", "initialization", "qk_rms_norm",
              "qk_rms_norm_cross"});
  nn::TransformerOptions options{
      .mlp_ratio = args.get("mlp_ratio", 4.),
      .attention = {.use_rope = use_rope, .qk_rms_norm = args.get("qk_rms_norm", false)},
      .qk_rms_norm_cross = args.get("qk_rms_norm_cross", false),
      .share_mod = args.get("share_mod", false)};
  if (args.has("rope_freq")) {
    const std::vector<Config> given = args["rope_freq"].list(2);
    options.attention.rope_freq = {given[0].as<float>(), given[1].as<float>()};
  }

  const std::int64_t channels = args.get<int>("model_channels");
  const int depth = args.get<int>("num_blocks");
  if (depth < 0) args["num_blocks"].refuse("must not be negative");
  if (options.share_mod) adaLN_modulation = {nn::SiLU(), nn::Linear(channels, 6 * channels)};
  for (int i = 0; i < depth; ++i) {
    blocks.emplace_back(channels, cond_channels, num_heads(args), options);
  }
  initialize_weights(args.choice("initialization", {"vanilla", "scaled"}) == 1);
  convert_to(args.get("dtype", float32));
}

void SLatFlowModel::initialize_weights(bool scaled) {
  const auto normal = [](const nn::Parameter& weight, double variance) {
    nn::init::normal(weight, 0, static_cast<float>(std::sqrt(variance)));
  };
  const auto channels = double(input_layer.weight.shape()[0]);
  initialize_linears(named_parameters(), [&](const nn::Parameter& weight) {
    scaled ? normal(weight, 0.4 / channels) : nn::init::xavier_uniform(weight);
  });
  if (scaled) {
    // The input starts with unit variance, and what the branches add does not grow with the depth.
    normal(input_layer.weight, 1. / in_channels);
    for (const auto& block : blocks) {
      for (const nn::Linear* last :
           {&block.self_attn.to_out, &block.cross_attn.to_out, &block.mlp.mlp.second}) {
        normal(last->weight, 0.2 / (channels * double(blocks.size())));
      }
    }
  }
  nn::init::normal(t_embedder.mlp.first.weight, 0, 0.02f);
  nn::init::normal(t_embedder.mlp.second.weight, 0, 0.02f);
  zero(adaLN_modulation.named_parameters());
  for (const auto& block : blocks) zero(block.adaLN_modulation.named_parameters());
  zero(out_layer.named_parameters());
}

void SLatFlowModel::convert_to(DType torso) { convert_products(blocks.named_parameters(), torso); }

Sparse SLatFlowModel::operator()(Sparse x, const Dense& t, const nn::Context& cond,
                                 const Sparse& concat_cond) const {
  return (*this)(std::move(x), t, project(cond), concat_cond);
}

std::vector<nn::KeysAndValues> SLatFlowModel::project(const nn::Context& cond) const {
  // Every block reads the context, so evaluate it once.
  const nn::Context context = cond.visit(
      [&](const auto& tokens) { return nn::Context(espalier::eval(tokens.to(dtype()))); });
  std::vector<nn::KeysAndValues> projected;
  for (const auto& block : blocks) projected.push_back(block.cross_attn.project(context));
  return projected;
}

Sparse SLatFlowModel::operator()(Sparse x, const Dense& t,
                                 const std::vector<nn::KeysAndValues>& projected,
                                 const Sparse& concat_cond) const {
  if (projected.size() != blocks.size()) {
    throw Error("SLatFlowModel: there are keys and values for " + std::to_string(projected.size()) +
                " blocks, but it has " + std::to_string(blocks.size()));
  }
  if (concat_cond.defined()) x = cat({x, concat_cond}, 1);
  const Tensor mod = adaLN_modulation(t_embedder(t)).to(dtype());
  Sparse h = input_layer(x).to(dtype());
  if (!use_rope) h = h + absolute_position_embedding(h, h.shape()[-1]).to(dtype());
  for (std::size_t i = 0; i < blocks.size(); ++i) h = blocks[i](h, mod, projected[i]);
  return out_layer(layer_norm(h.to(x.dtype())));
}

}  // namespace espalier::models::trellis

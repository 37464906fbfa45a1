// TRELLIS.2's modules, by their names and their constructors' arguments there.
#include "case/ops.hpp"
#include "espalier/models/trellis/flow.hpp"
#include "espalier/models/trellis/vae.hpp"

namespace conformance {
namespace {

namespace nn = es::nn;
namespace trellis = es::models::trellis;
using trellis::Config;

/// One call of `module`: its class, its configuration, its tensors' prefix, then its inputs.
class Call {
 public:
  explicit Call(const Arguments& args)
      : config(Config::parse(args[1].as<Json>().dump())), args_(args) {}

  const Config config;

  std::string name() const { return args_[0].literal<std::string>(); }
  int size(const std::string& key) const { return config.get<int>(key); }

  bool has(std::size_t input) const { return args_.has(kFirstInput + input); }
  const Value& operator[](std::size_t input) const { return args_[kFirstInput + input]; }
  const Sparse& sparse(std::size_t input = 0) const { return (*this)[input].as<Sparse>(); }
  const Dense& dense(std::size_t input) const { return (*this)[input].as<Dense>(); }

  nn::Context context(std::size_t input) const {
    if ((*this)[input].holds<Dense>()) return dense(input);
    if ((*this)[input].holds<Sparse>()) return sparse(input);
    return (*this)[input].as<VarLen>();
  }

  /// A case whose input is of a half type ran the whole module in that type.
  template <class Module>
  Module loaded(Module module) const {
    const es::DType dtype = (*this)[0].elements().dtype();
    if (dtype != es::float32) module.to(dtype);
    module.to(args_.device()).eval().load_state_dict(state());
    for (const auto& [name, parameter] : module.named_parameters()) {
      const auto leaf = args_.leaves().find(prefix() + name);
      if (leaf != args_.leaves().end()) leaf->second = parameter.requires_grad_().value();
    }
    return module;
  }

  /// Runs a module that takes any kind of tensor.
  template <class Module>
  Value on_any(const Module& module) const {
    return (*this)[0].with_expression(loaded(module));
  }

 private:
  static constexpr std::size_t kFirstInput = 3;

  std::string prefix() const { return args_[2].literal<std::string>() + '.'; }

  nn::StateDict state() const {
    const std::string start = prefix();
    nn::StateDict tensors;
    for (const auto& [key, value] : args_.scope()) {
      if (key.starts_with(start)) tensors.emplace(key.substr(start.size()), value.as<Dense>());
    }
    return tensors;
  }

  const Arguments& args_;
};

Value linear(const Call& call) {
  return call.on_any(nn::Linear(call.size("in_features"), call.size("out_features"),
                                {.bias = call.config.get("bias", true)}));
}

Value layer_norm(const Call& call) {
  return call.on_any(
      nn::LayerNorm(call.size("normalized_shape"),
                    {call.config.get("eps", 1e-5f), call.config.get("elementwise_affine", true)}));
}

Value group_norm(const Call& call) {
  return call.on_any(
      nn::GroupNorm(call.size("num_groups"), call.size("num_channels"),
                    {call.config.get("eps", 1e-5f), call.config.get("affine", true)}));
}

Value rms_norm(const Call& call) {
  return call.on_any(nn::MultiHeadRMSNorm(call.size("dim"), call.size("heads")));
}

Value activation(const Call& call) {
  if (call.name() == "SparseReLU") return call.on_any<nn::Activation>(nn::ReLU());
  if (call.name() == "SparseSiLU") return call.on_any<nn::Activation>(nn::SiLU());
  const bool exact = call.config.choice("approximate", {"none", "tanh"}) == 0;
  return call.on_any(exact ? nn::Activation(nn::GELU()) : nn::GELUTanh());
}

Value feed_forward(const Call& call) {
  return call.on_any(
      nn::SparseFeedForwardNet(call.size("channels"), call.config.get("mlp_ratio", 4.)));
}

Value conv(const Call& call) {
  const Config& config = call.config;
  nn::ConvOptions options{.stride = config.get<es::Int3>("stride", 1),
                          .dilation = config.get<es::Int3>("dilation", 1),
                          .bias = config.get("bias", true)};
  if (config.has("padding")) options.padding = config.get<es::Int3>("padding");
  return call.loaded(nn::SparseConv3d(call.size("in_channels"), call.size("out_channels"),
                                      config.get<es::Int3>("kernel_size"), options))(call.sparse());
}

Value inverse_conv(const Call& call) {
  return call.loaded(nn::SparseInverseConv3d(
      call.size("in_channels"), call.size("out_channels"), call.config.get<es::Int3>("kernel_size"),
      {.bias = call.config.get("bias", true)}))(call.sparse());
}

Value downsample(const Call& call) {
  const bool mean = call.config.choice("mode", {"mean", "max"}) == 0;
  return nn::SparseDownsample(call.size("factor"),
                              mean ? es::Reduction::mean : es::Reduction::max)(call.sparse());
}

Value spatial2channel(const Call& call) {
  return nn::SparseSpatial2Channel(call.config.get("factor", 2))(call.sparse());
}

template <class Up>
Value upsample(const Call& call) {
  const Up up(call.config.get("factor", 2));
  return call.has(1) ? up(call.sparse(), call[1].elements()) : up(call.sparse());
}

Value vae_block(const Call& call, Json rest) {
  for (const char* key : {"channels", "out_channels", "pred_subdiv"}) rest.erase(key);
  const int channels = call.size("channels");
  const nn::Module block = call.loaded(trellis::make_block(
      Config::parse(Json(call.name()).dump()), channels, call.config.get("out_channels", channels),
      Config::parse(rest.dump()), call.config.get("pred_subdiv", true)));
  const auto* up = block.target<nn::SparseResBlock3d>();
  if (up == nullptr || up->to_subdiv || !call.has(1)) return block(call.sparse());
  return up->subdivide(call.sparse(), call.sparse().replace(call[1].elements())).fine;
}

Value encoder(const Call& call) {
  return call.loaded(trellis::SparseUnetVaeEncoder(call.config))(call.sparse());
}

Value decoder(const Call& call) {
  std::vector<es::SparseTensor> guides;
  while (call.has(guides.size() + 1)) guides.emplace_back(call.sparse(guides.size() + 1));
  return call.loaded(trellis::SparseUnetVaeDecoder(call.config))
      .decode(call.sparse(), guides)
      .voxels;
}

nn::MultiHeadAttentionOptions attention_options(const Config& config) {
  nn::MultiHeadAttentionOptions options{.attn_mode = nn::AttentionMode(config.choice(
                                            "attn_mode", {"full", "windowed", "double_windowed"})),
                                        .window_size = config.get<es::Int3>("window_size", 0),
                                        .shift_window = config.get<es::Int3>("shift_window", 0),
                                        .qkv_bias = config.get("qkv_bias", true),
                                        .use_rope = config.get("use_rope", false),
                                        .qk_rms_norm = config.get("qk_rms_norm", false)};
  if (config.has("rope_freq")) {
    const std::vector<Config> given = config["rope_freq"].list(2);
    options.rope_freq = {given[0].as<float>(), given[1].as<float>()};
  }
  return options;
}

Value rope(const Call& call) {
  return es::rope(call.sparse(), {attention_options(call.config).rope_freq});
}

Value attention(const Call& call) {
  nn::MultiHeadAttentionOptions options = attention_options(call.config);
  const int channels = call.size("channels");
  const bool cross = call.config.choice("type", {"self", "cross"}) == 1;
  if (cross) options.ctx_channels = call.config.get("ctx_channels", channels);
  const auto module =
      call.loaded(nn::SparseMultiHeadAttention(channels, call.size("num_heads"), options));
  return cross ? module(call.sparse(), call.context(1)) : module(call.sparse());
}

template <class Block>
Block transformer(const Call& call) {
  const Config& config = call.config;
  const nn::TransformerOptions options{config.get("mlp_ratio", 4.), attention_options(config),
                                       config.get("qk_rms_norm_cross", false),
                                       config.get("ln_affine", false),
                                       config.get("share_mod", false)};
  const int channels = call.size("channels"), heads = call.size("num_heads");
  if constexpr (requires(Block block) { block.cross_attn; }) {
    return call.loaded(Block(channels, call.size("ctx_channels"), heads, options));
  } else {
    return call.loaded(Block(channels, heads, options));
  }
}

Value plain_block(const Call& call) {
  return transformer<nn::SparseTransformerBlock>(call)(call.sparse());
}

Value cross_block(const Call& call) {
  return transformer<nn::SparseTransformerCrossBlock>(call)(call.sparse(), call.context(1));
}

Value modulated_block(const Call& call) {
  return transformer<nn::ModulatedSparseTransformerBlock>(call)(call.sparse(), call.dense(1));
}

Value modulated_cross_block(const Call& call) {
  return transformer<nn::ModulatedSparseTransformerCrossBlock>(call)(call.sparse(), call.dense(1),
                                                                     call.context(2));
}

Value flow(const Call& call) {
  return call.loaded(trellis::SLatFlowModel(call.config))(
      call.sparse(), call.dense(1), call.context(2), call.has(3) ? call.sparse(3) : Sparse());
}

Value module(const Arguments& args) {
  static const std::map<std::string, Value (*)(const Call&)> classes{
      {"SparseLinear", linear},
      {"LayerNorm32", layer_norm},
      {"SparseGroupNorm", group_norm},
      {"SparseGroupNorm32", group_norm},
      {"SparseMultiHeadRMSNorm", rms_norm},
      {"SparseReLU", activation},
      {"SparseSiLU", activation},
      {"SparseGELU", activation},
      {"SparseFeedForwardNet", feed_forward},
      {"SparseConv3d", conv},
      {"SparseInverseConv3d", inverse_conv},
      {"SparseDownsample", downsample},
      {"SparseUpsample", upsample<nn::SparseUpsample>},
      {"SparseSpatial2Channel", spatial2channel},
      {"SparseChannel2Spatial", upsample<nn::SparseChannel2Spatial>},
      {"SparseUnetVaeEncoder", encoder},
      {"SparseUnetVaeDecoder", decoder},
      {"SparseRotaryPositionEmbedder", rope},
      {"SparseMultiHeadAttention", attention},
      {"SparseTransformerBlock", plain_block},
      {"SparseTransformerCrossBlock", cross_block},
      {"ModulatedSparseTransformerBlock", modulated_block},
      {"ModulatedSparseTransformerCrossBlock", modulated_cross_block},
      {"SLatFlowModel", flow},
      {"ElasticSLatFlowModel", flow}};
  const Call call(args);
  if (const auto found = classes.find(call.name()); found != classes.end()) {
    return found->second(call);
  }
  if (call.name().ends_with("3d")) return vae_block(call, args[1].as<Json>());
  throw BadCase("unknown module '" + call.name() + "'");
}

}  // namespace

OpTable module_ops() { return {{"module", module}}; }

}  // namespace conformance

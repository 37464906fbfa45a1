#include "espalier/models/trellis/vae.hpp"

namespace espalier::models::trellis {
namespace {

int first_width(const Config& args) {
  const std::vector<Config> widths = args["model_channels"].list();
  if (widths.empty()) args["model_channels"].refuse("must not be empty");
  return widths.front().as<int>();
}

int last_width(const Config& args) {
  first_width(args);
  return args["model_channels"].list().back().as<int>();
}

nn::Resample resample_of(const Config& args) {
  const bool down = args.get("downsample", false), up = args.get("upsample", false);
  const bool shuffles = args.choice("resample_mode", {"nearest", "spatial2channel"}) == 1;
  if (down && up) args.refuse("cannot have both downsample and upsample");
  if (down) return shuffles ? nn::Resample::spatial2channel : nn::Resample::downsample;
  if (up) return shuffles ? nn::Resample::channel2spatial : nn::Resample::upsample;
  if (shuffles) args.refuse("needs downsample or upsample for its resample_mode");
  return nn::Resample::none;
}

/// Every level but the last ends in a resampling block, whose type is listed under the key
/// `between`.
nn::ModuleListOf<nn::Sequential> make_levels(const Config& args, const std::string& between) {
  const std::vector<Config> widths = args["model_channels"].list();
  const std::size_t count = widths.size();
  const std::vector<Config> depths = args["num_blocks"].list(count),
                            types = args["block_type"].list(count),
                            block_args = args["block_args"].list(count),
                            steps = args[between].list(count - 1);

  nn::ModuleListOf<nn::Sequential> levels(count);
  for (std::size_t i = 0; i < count; ++i) {
    const int width = widths[i].as<int>(), depth = depths[i].as<int>();
    if (depth < 0) depths[i].refuse("must not be negative");
    for (int j = 0; j < depth; ++j) {
      levels[i].push_back(make_block(types[i], width, width, block_args[i]));
    }
    if (i + 1 < count) {
      levels[i].push_back(make_block(steps[i], width, widths[i + 1].as<int>(), block_args[i],
                                     args.get("pred_subdiv", true)));
    }
  }
  return levels;
}

template <class Model>
void initialize(Model& model, const Config& args) {
  initialize_linears(model.named_parameters(),
                     [](const nn::Parameter& weight) { nn::init::xavier_uniform(weight); });
  if (args.get("use_fp16", false)) model.convert_to(float16);
}

}  // namespace

nn::Module make_block(const Config& name, int channels, int out_channels, const Config& args,
                      bool pred_subdiv) {
  const auto type = name.as<std::string>();
  const auto residual = [&](nn::Resample how) {
    return nn::SparseResBlock3d(channels, out_channels, how, {.pred_subdiv = pred_subdiv});
  };
  if (type == "SparseConvNeXtBlock3d") {
    if (out_channels != channels) name.refuse("cannot change the number of channels");
    args.allow({"mlp_ratio", "use_checkpoint"});
    return nn::SparseConvNeXtBlock3d(channels, args.get("mlp_ratio", 4.));
  }
  if (type == "SparseResBlock3d") {
    return residual(
        resample_of(args.allow({"downsample", "upsample", "resample_mode", "use_checkpoint"})));
  }
  // A level's resampling block gets the same arguments as its other blocks, so allow theirs.
  args.allow({"mlp_ratio", "use_checkpoint"});
  if (type == "SparseResBlockDownsample3d") return residual(nn::Resample::downsample);
  if (type == "SparseResBlockUpsample3d") return residual(nn::Resample::upsample);
  if (type == "SparseResBlockS2C3d") return residual(nn::Resample::spatial2channel);
  if (type == "SparseResBlockC2S3d") return residual(nn::Resample::channel2spatial);
  name.refuse("is '" + type + "', which is no block of the VAE's");
}

Sparse Posterior::sample(Generator& generator) const {
  return mean + exp(0.5f * logvar) * randn_like(mean, generator);
}

SparseUnetVaeEncoder::SparseUnetVaeEncoder(const Config& args)
    : SparseUnetVaeEncoder(args, args.get<int>("in_channels")) {}

SparseUnetVaeEncoder::SparseUnetVaeEncoder(const Config& args, int in_channels)
    : input_layer(in_channels, first_width(args)),
      to_latent(last_width(args), std::int64_t{2} * args.get<int>("latent_channels")),
      blocks(make_levels(args, "down_block_type")) {
  args.allow({"in_channels", "model_channels", "latent_channels", "num_blocks", "block_type",
              "down_block_type", "block_args", "use_fp16"});
  initialize(*this, args);
}

void SparseUnetVaeEncoder::convert_to(DType torso) {
  convert_products(blocks.named_parameters(), torso);
}

Posterior SparseUnetVaeEncoder::posterior(const Sparse& x) const {
  Sparse h = input_layer(x).to(dtype());
  for (const nn::Sequential& level : blocks) h = level(h);
  const auto [mean, logvar] = chunk<2>(to_latent(layer_norm(h.to(x.dtype()))), -1);
  return {mean, logvar};
}

SparseUnetVaeDecoder::SparseUnetVaeDecoder(const Config& args)
    : SparseUnetVaeDecoder(args, args.get<int>("out_channels")) {}

SparseUnetVaeDecoder::SparseUnetVaeDecoder(const Config& args, int out_channels)
    : output_layer(last_width(args), out_channels),
      from_latent(args.get<int>("latent_channels"), first_width(args)),
      blocks(make_levels(args, "up_block_type")) {
  args.allow({"out_channels", "model_channels", "latent_channels", "num_blocks", "block_type",
              "up_block_type", "block_args", "use_fp16", "pred_subdiv", "resolution",
              "voxel_margin"});
  initialize(*this, args);
}

void SparseUnetVaeDecoder::convert_to(DType torso) {
  convert_products(blocks.named_parameters(), torso);
}

const nn::SparseResBlock3d& SparseUnetVaeDecoder::up_block(int level) const {
  if (level < 0 || level >= subdivisions())
    throw Error("decode: level " + std::to_string(level) + " does not subdivide");
  const auto* up = blocks[level].back().target<nn::SparseResBlock3d>();
  if (up == nullptr) throw Error("decode: a level must end in a block that goes up");
  return *up;
}

nn::Subdivided SparseUnetVaeDecoder::subdivide(int level, Sparse h,
                                               const SparseTensor& guide) const {
  const nn::SparseResBlock3d& up = up_block(level);
  for (std::size_t i = 0; i + 1 < blocks[level].size(); ++i) h = blocks[level][i](h);
  return up.subdivide(h, guide);
}

Sparse SparseUnetVaeDecoder::finish(const Sparse& h) const {
  return output_layer(layer_norm(blocks.back()(h).to(output_layer.weight.dtype())));
}

Decoded SparseUnetVaeDecoder::ascend(const Sparse& latent, int times,
                                     const std::vector<SparseTensor>& guide_subs) const {
  Sparse h = from_latent(latent).to(dtype());
  std::vector<SparseTensor> subs;
  for (int i = 0; i < times; ++i) {
    const auto [fine, logits] =
        subdivide(i, h, guide_subs.empty() ? SparseTensor() : guide_subs[i]);
    h = fine;
    if (logits.defined()) subs.push_back(logits);
  }
  return {h, subs};
}

Decoded SparseUnetVaeDecoder::decode(const Sparse& latent,
                                     const std::vector<SparseTensor>& guide_subs) const {
  if (!guide_subs.empty() && std::ssize(guide_subs) != subdivisions()) {
    throw Error("decode: there are " + std::to_string(guide_subs.size()) + " guides for " +
                std::to_string(subdivisions()) + " subdivisions");
  }
  const auto [h, subs] = ascend(latent, subdivisions(), guide_subs);
  return {finish(h), subs};
}

CoordinateSet SparseUnetVaeDecoder::upsample(const Sparse& latent, int times) const {
  if (times < 0 || times > subdivisions()) {
    throw Error("upsample: the decoder subdivides from 0 to " + std::to_string(subdivisions()) +
                " times, not " + std::to_string(times));
  }
  return ascend(latent, times, {}).voxels.coordinate_set();
}

FlexiDualGridVaeEncoder::FlexiDualGridVaeEncoder(const Config& args)
    : SparseUnetVaeEncoder(args, 6) {}

Sparse FlexiDualGridVaeEncoder::operator()(const DualGrid& grid) const {
  return posterior(cat({grid.vertices - 0.5f, grid.intersected.float32() - 0.5f}, 1)).mean;
}

FlexiDualGridVaeDecoder::FlexiDualGridVaeDecoder(const Config& args)
    : SparseUnetVaeDecoder(args, 7), voxel_margin(args.get("voxel_margin", 0.5f)) {}

DualGrid FlexiDualGridVaeDecoder::dual_grid(const Sparse& voxels) const {
  const std::vector<Sparse> parts = split(espalier::eval(voxels), {3, 3, 1}, 1);
  const auto [vertices, intersected, quad_lerp] = espalier::eval(
      (1 + 2 * voxel_margin) * sigmoid(parts[0]) - voxel_margin, parts[1] > 0, softplus(parts[2]));
  return {vertices, intersected, quad_lerp};
}

}  // namespace espalier::models::trellis

#include "pipeline.hpp"

#include <cmath>

#include "image_encoder.hpp"
#include "sampler.hpp"
#include "structure.hpp"

namespace trellis {
namespace {

constexpr float kSeededOccupancyBias = -1.5f;

/// Draws weights that preserve a signal's variance. The default initialisation would not do,
/// because its residual branches start at zero and would not affect the output.
void draw_weights(const nn::Named<nn::Parameter>& parameters) {
  es::Generator generator(1);
  for_each_product(parameters, [&](const nn::Parameter& weight, const nn::Parameter& bias) {
    const float bound = std::sqrt(3.f / float(weight.shape().slice(1).numel()));
    nn::init::uniform(weight, -bound, bound, generator);
    if (bias.defined()) nn::init::zeros(bias);
  });
}

es::Tensor for_each_item(const es::Tensor& cond, std::int64_t items, std::int64_t channels) {
  const es::Shape shape = cond.shape();
  if (shape.rank() != 3 || (shape[0] != 1 && shape[0] != items) || shape[2] != channels) {
    throw es::Error("the conditioning features must be [" + std::to_string(items) + ", tokens, " +
                    std::to_string(channels) + "], but are " + es::to_string(shape));
  }
  return shape[0] == items ? cond : es::eval(es::repeat_interleave(cond, items, 0));
}

}  // namespace

es::CoordinateSet cascade_tokens(const es::CoordinateSet& voxels, int resolution, int finest,
                                 std::int64_t max_tokens) {
  constexpr int kStep = 8;
  const auto per_axis = [&](int size) {
    const std::vector<float> factors{1, float(size), float(size), float(size)};
    return es::Tensor(factors, {4}).to(voxels.device());
  };
  const Dense centres = (voxels.coords() + 0.5f) / per_axis(resolution);
  for (int grid = finest;; grid = std::max(grid - kStep, kFine.grid)) {
    const Sparse cells = es::coalesce(es::zeros({voxels.rows(), 1}, voxels.device()),
                                      (centres * per_axis(grid)).to(es::int32), es::Reduction::sum,
                                      {.grid = grid, .items = voxels.items()});
    if (cells.rows() < max_tokens || grid <= kFine.grid) return cells.coordinate_set();
  }
}

Pipeline::Pipeline(const std::filesystem::path& file, PipelineOptions options)
    : folder_(file.parent_path()),
      args_(Config::read(file)["args"]),
      options_(std::move(options)),
      noise_(options_.seed) {}

std::string Pipeline::path_of(const std::string& model) const {
  if (model == kImageEncoder) return folder_ / args_[model]["args"].get<std::string>("model_name");
  return folder_ / args_["models"].get<std::string>(model);
}

Config Pipeline::args_of(const std::string& model) const {
  if (model == kImageEncoder) return Config::read(path_of(model) + "/config.json");
  return Config::read(path_of(model) + ".json")["args"];
}

void Pipeline::check_weights(const std::vector<std::string>& models) const {
  for (const std::string& model : models) {
    args_of(model);
    if (options_.seeded_weights) continue;
    es::map_checkpoint(path_of(model) + (model == kImageEncoder ? "" : ".safetensors"));
  }
}

int Pipeline::compression(const std::string& vae) const {
  const Config widths = args_of(vae)["model_channels"];
  const std::size_t levels = widths.list().size();
  if (levels < 1 || levels > 12) widths.refuse("must have from 1 to 12 entries");
  return 1 << (levels - 1);
}

template <class Model>
Model Pipeline::load(const std::string& model) const {
  if (!options_.seeded_weights) {
    if constexpr (std::is_same_v<Model, ImageEncoder>) {
      return ImageEncoder::from_pretrained(path_of(model), options_.device);
    } else {
      return from_pretrained<Model>(path_of(model), options_.device);
    }
  }
  es::manual_seed(0);
  Model seeded(args_of(model));
  draw_weights(seeded.named_parameters());
  if constexpr (std::is_same_v<Model, SparseStructureDecoder>) {
    // A trained decoder marks a few cells in a hundred, and the later stages' time depends on that.
    nn::init::constant(seeded.out_layer.parameters().back(), kSeededOccupancyBias);
  }
  seeded.to(options_.device).eval();
  return seeded;
}

void Pipeline::report(const std::string& stage, int done, int total) const {
  es::synchronize(options_.device);
  if (options_.progress) options_.progress(stage, done, total);
}

es::Tensor Pipeline::statistic(const std::string& kind, const std::string& name,
                               int channels) const {
  std::vector<float> values;
  for (const Config& value : args_[kind + "_slat_normalization"][name].list(channels)) {
    values.push_back(value.as<float>());
  }
  return es::Tensor(values, {channels}).to(options_.device);
}

es::SparseTensor Pipeline::run_flow(const SLatFlowModel& model, const std::string& sampler_key,
                                    const std::string& name, const es::Tensor& cond,
                                    const es::CoordinateSet& coords, const Sparse& concat_cond) {
  FlowEulerSampler sampler = FlowEulerSampler::from_config(args_[sampler_key]);
  sampler.steps = options_.steps.value_or(sampler.steps);
  const es::Device device = options_.device;
  const es::Tensor image = for_each_item(cond.to(device), coords.items(), model.cond_channels),
                   blank = es::zeros_like(image);
  const auto velocity = [&](const es::SparseTensor& x, double t, bool conditioned) {
    const es::Tensor times(std::vector<float>(x.items(), float(1000 * t)), {x.items()});
    return model(x, times.to(device), conditioned ? image : blank, concat_cond);
  };

  const std::string stage = "sampling " + name + ", " + std::to_string(coords.rows()) + " tokens";
  const auto on_step = [&](int done) { report(stage, done, sampler.steps); };
  on_step(0);
  // The noise is drawn on the CPU, so that a seed gives the same values on every device.
  const es::Tensor noise = es::randn({coords.rows(), model.out_channels}, {}, noise_).to(device);
  return sampler.sample(velocity, {noise, coords.to(device)}, on_step);
}

es::SparseTensor Pipeline::sample(const std::string& kind, Tier tier, const es::Tensor& cond,
                                  const es::CoordinateSet& coords, const Sparse& concat_cond) {
  const auto model = load<SLatFlowModel>(flow_name(kind, tier));
  const es::Tensor mean = statistic(kind, "mean", model.out_channels),
                   deviation = statistic(kind, "std", model.out_channels);
  const std::string name = kind + ' ' + tier.name;
  return run_flow(model, kind + "_slat_sampler", name, cond, coords, concat_cond) * deviation +
         mean;
}

std::vector<es::Tensor> Pipeline::encode_image(const Picture& picture,
                                               const std::vector<Tier>& tiers) const {
  const auto progress = [&](std::size_t done) {
    report("encoding the picture", int(done), int(tiers.size()));
  };
  progress(0);
  const auto encoder = load<ImageEncoder>(kImageEncoder);
  std::vector<es::Tensor> features;
  for (const Tier& tier : tiers) {
    const int size = encoder.picture_size(std::stoi(tier.name));
    features.push_back(encoder(pixel_values(picture, size).to(options_.device)));
    progress(features.size());
  }
  return features;
}

es::CoordinateSet Pipeline::sample_sparse_structure(const es::Tensor& cond, Tier tier) {
  const es::Tensor latent = [&] {
    const auto flow = load<SparseStructureFlowModel>("sparse_structure_flow_model");
    const es::CoordinateSet cells = flow.cells(cond.ndim() == 3 ? cond.shape()[0] : 1);
    return es::eval(
        run_flow(flow, "sparse_structure_sampler", "structure", cond, cells).to_dense());
  }();
  report("decoding structure", 0, 1);
  es::CoordinateSet cells =
      occupied_cells(load<SparseStructureDecoder>("sparse_structure_decoder")(latent), tier.grid);
  report("decoding structure", 1, 1);
  if (cells.rows() == 0) throw es::Error("the structure is empty: try another seed or picture");
  return cells;
}

Latent Pipeline::sample_shape_slat(const es::Tensor& cond, Tier tier,
                                   const es::CoordinateSet& coords) {
  return {sample("shape", tier, cond, coords), tier.grid};
}

Latent Pipeline::sample_shape_slat_cascade(const es::Tensor& coarse_cond, const es::Tensor& cond,
                                           const es::CoordinateSet& coords, int finest,
                                           std::int64_t max_tokens) {
  const es::SparseTensor coarse = sample("shape", kCoarse, coarse_cond, coords);
  const es::CoordinateSet tokens = [&] {
    report("subdividing", 0, 1);
    const auto decoder = load<FlexiDualGridVaeDecoder>("shape_slat_decoder");
    const int times = decoder.subdivisions();
    return cascade_tokens(decoder.upsample(coarse.drop_finer_scales(), times),
                          kCoarse.grid << times, finest, max_tokens);
  }();
  report("subdividing", 1, 1);
  return {sample("shape", kFine, cond, tokens), tokens.spatial_shape().x};
}

std::pair<DualGrid, std::vector<es::SparseTensor>> Pipeline::decode_shape_slat(
    const es::SparseTensor& slat) const {
  report("decoding shape", 0, 1);
  const auto decoder = load<FlexiDualGridVaeDecoder>("shape_slat_decoder");
  const Decoded decoded = decoder.decode(slat);
  const DualGrid grid = decoder.dual_grid(decoded.voxels);
  report("decoding shape", 1, 1);
  return {grid, decoded.subs};
}

es::SparseTensor Pipeline::encode_shape_slat(const DualGrid& grid) const {
  report("encoding shape", 0, 1);
  es::SparseTensor slat = load<FlexiDualGridVaeEncoder>("shape_slat_encoder")(grid);
  report("encoding shape", 1, 1);
  return slat;
}

es::SparseTensor Pipeline::sample_tex_slat(const es::Tensor& cond, Tier tier,
                                           const es::SparseTensor& shape_slat) {
  const auto channels = static_cast<int>(shape_slat.shape()[-1]);
  const es::SparseTensor shape =
      (shape_slat - statistic("shape", "mean", channels)) / statistic("shape", "std", channels);
  return sample("tex", tier, cond, shape.coordinate_set(), shape);
}

es::SparseTensor Pipeline::decode_tex_slat(const es::SparseTensor& slat,
                                           const std::vector<es::SparseTensor>& subs) const {
  report("decoding texture", 0, 1);
  es::SparseTensor voxels =
      load<SparseUnetVaeDecoder>("tex_slat_decoder").decode(slat, subs).voxels * 0.5f + 0.5f;
  report("decoding texture", 1, 1);
  return voxels;
}

}  // namespace trellis

#include "models/trellis/stages.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "espalier/models/trellis/image_encoder.hpp"
#include "espalier/models/trellis/sampler.hpp"
#include "espalier/models/trellis/structure.hpp"
#include "models/trellis/conditioned_flow.hpp"

namespace espalier::models::trellis {
namespace {

using detail::str;

/// A sparse tensor is saved as its features, and its coordinates under NAME.coords.
void put(Tensors& tensors, const std::string& name, const SparseTensor& x) {
  tensors[name] = x.feats();
  tensors[name + ".coords"] = x.coords();
}

SparseTensor get(const Tensors& tensors, const std::string& name, std::int64_t items) {
  return {tensors.at(name), tensors.at(name + ".coords"), {.items = items}};
}

std::vector<Tensor> inputs_of(const SparseTensor& latent,
                              const std::vector<SparseTensor>& guides = {}) {
  std::vector<Tensor> inputs{latent.feats(), latent.coords()};
  for (const SparseTensor& guide : guides)
    inputs.insert(inputs.end(), {guide.feats(), guide.coords()});
  return inputs;
}

}  // namespace

CoordinateSet cascade_tokens(const CoordinateSet& voxels, int resolution, int finest,
                             std::int64_t max_tokens) {
  constexpr int kStep = 8;
  const auto per_axis = [&](int size) {
    const std::vector<float> factors{1, float(size), float(size), float(size)};
    return Tensor(factors, {4}).to(voxels.device());
  };
  const Dense centres = (voxels.coords() + 0.5f) / per_axis(resolution);
  for (int grid = finest;; grid = std::max(grid - kStep, kFine.grid)) {
    const Sparse cells =
        coalesce(zeros({voxels.rows(), 1}, voxels.device()), (centres * per_axis(grid)).to(int32),
                 Reduction::sum, {.grid = grid, .items = voxels.items()});
    if (cells.rows() < max_tokens || grid <= kFine.grid) return cells.coordinate_set();
  }
}

std::vector<SparseTensor> subdivisions_to(const CoordinateSet& voxels, int levels) {
  std::vector<SparseTensor> masks(levels);
  SparseTensor level(zeros({voxels.rows(), 1}, voxels.device()), voxels.coords(),
                     {.items = voxels.items()});
  while (levels-- > 0) {
    level = downsample(level, 2);
    masks[levels] = {subdivision(level).feats(), level.coords(), {.items = voxels.items()}};
  }
  return masks;
}

Stages::Stages(const ModelFolder& folder, const RunOptions& options)
    : folder_(folder), options_(options), device_(folder.options().device), noise_(options.seed) {}

void Stages::report(const std::string& stage, int done, int total) const {
  if (!options_.progress) return;
  synchronize(device_);
  options_.progress(stage, done, total);
}

std::int64_t Stages::activation_bytes(const std::string& model, std::int64_t weights) const {
  const double given = folder_.options().memory_gb, spare = 1e9 * given - double(weights);
  if (!(spare > 0)) {
    throw Error(fmt::format("{} GB of memory is too little: the weights of {} alone take {:.2g} GB",
                            given, model, 1e-9 * double(weights)));
  }
  // The other half is for the results of earlier stages and levels, the pool's slack and the
  // driver.
  return std::int64_t(std::min(spare / 2, 1e18));
}

Tensor Stages::statistic(const std::string& kind, const std::string& name,
                         std::int64_t channels) const {
  std::vector<float> values;
  for (const Config& value : folder_.args()[kind + "_slat_normalization"][name].list(channels))
    values.push_back(value.as<float>());
  return Tensor(values, {channels}).to(device_);
}

template <class Model, class Compute>
Tensors Stages::run(const Stage& stage, const Compute& compute) const {
  const auto as_one_step = [&](const std::string& title, const auto& work) {
    report(title, 0, 1);
    auto result = work();
    report(title, 1, 1);
    return result;
  };
  std::optional<SavedStage> saved;
  if (!options_.resume_folder.empty()) {
    saved.emplace(str(options_.resume_folder, '/', stage.name, ".safetensors"),
                  folder_.config_text() + folder_.fingerprint(stage.model) + stage.settings,
                  stage.inputs);
    if (const std::optional<Tensors> result = saved->read(device_))
      return as_one_step(stage.title + " (saved)", [&] { return *result; });
  }
  const Model model =
      as_one_step("loading " + stage.model, [&] { return folder_.load<Model>(stage.model); });
  report(stage.title, 0, 1);
  Tensors result = compute(model);
  if (saved) saved->write(result);
  return result;
}

Features Stages::encode_image(const Picture& picture, const std::vector<Tier>& tiers) const {
  Stage stage{
      "features",
      "encoding the picture",
      kImageEncoder,
      {Tensor::from_bytes(picture.pixels.data(), {picture.height, picture.width, 4}, uint8)}};
  for (const Tier& tier : tiers) stage.settings += tier.cond();
  return run<ImageEncoder>(stage, [&](const ImageEncoder& encoder) {
    Features features;
    for (const Tier& tier : tiers) {
      const int size = encoder.picture_size(std::stoi(tier.name));
      features[tier.cond()] = encoder(pixel_values(picture, size).to(device_));
      report(stage.title, int(features.size()), int(tiers.size()));
    }
    return features;
  });
}

template <class Model>
SparseTensor Stages::sample(const std::string& name, const std::string& model,
                            const std::string& sampler_key, const Tensor& cond,
                            const CoordinateSet& tokens, const SparseTensor& concat_cond) {
  FlowEulerSampler sampler = FlowEulerSampler::from_config(folder_.args()[sampler_key]);
  sampler.steps = options_.steps.value_or(sampler.steps);
  // The noise is drawn on the CPU, so that a seed gives the same values on every device.
  const Shape shape{tokens.rows(), folder_.build<Model>(model).out_channels};
  const Tensor noise = options_.noise ? options_.noise(shape) : Tensor(randn(shape, {}, noise_));
  if (noise.shape() != shape)
    throw Error(str("the noise must be ", shape, ", but is ", noise.shape()));

  Stage stage{name + "_latent",
              str("sampling ", name, ", ", tokens.rows(), " tokens"),
              model,
              {noise, cond, tokens.coords()},
              str(sampler.steps)};
  if (concat_cond.defined()) stage.inputs.push_back(concat_cond.feats());
  const Tensors result = run<Model>(stage, [&](const Model& flow) {
    const ConditionedFlow velocity(flow, cond, tokens, concat_cond);
    FlowEulerSampler::Velocities both;
    if (velocity.batch_bytes() <= activation_bytes(model, weight_bytes(flow)))
      both = std::bind_front(&ConditionedFlow::both, &velocity);
    const auto on_step = [&](int done) { report(stage.title, done, sampler.steps); };
    Tensors latent;
    put(latent, "latent",
        sampler.sample(std::cref(velocity), {noise.to(device_, float32), tokens}, on_step, both));
    return latent;
  });
  return {result.at("latent"), tokens};
}

SparseTensor Stages::sample_slat(const std::string& kind, Tier tier, const Tensor& cond,
                                 const CoordinateSet& tokens, const SparseTensor& concat_cond) {
  const SparseTensor latent =
      sample<SLatFlowModel>(str(kind, '_', tier.name), tier.flow(kind), kind + "_slat_sampler",
                            cond, tokens.to(device_), concat_cond);
  const std::int64_t channels = latent.shape()[-1];
  return latent * statistic(kind, "std", channels) + statistic(kind, "mean", channels);
}

CoordinateSet Stages::sample_sparse_structure(const Tensor& cond, Tier tier) {
  const std::int64_t items = cond.shape()[0];
  const CoordinateSet grid =
      folder_.build<SparseStructureFlowModel>(kStructureFlow).cells(items).to(device_);
  const Tensor latent = sample<SparseStructureFlowModel>("structure", kStructureFlow,
                                                         "sparse_structure_sampler", cond, grid)
                            .to_dense();
  const Stage stage{"cells", "decoding structure", kStructureDecoder, {latent}, tier.name};
  const Tensor cells =
      run<SparseStructureDecoder>(stage, [&](const auto& decoder) {
        Tensors result{{"coords", occupied_cells(decoder(latent), tier.grid).coords()}};
        report(stage.title, 1, 1);
        return result;
      }).at("coords");
  return CoordinateSet(cells, {.grid = tier.grid, .items = items});
}

SparseTensor Stages::sample_shape_slat(const Tensor& cond, Tier tier, const CoordinateSet& cells) {
  return sample_slat("shape", tier, cond, cells);
}

Chunking Stages::chunking(const Stage& stage, const SparseUnetVaeDecoder& decoder) const {
  return {activation_bytes(stage.model, weight_bytes(decoder)),
          [&](int done) { report(stage.title, done, decoder.subdivisions()); }};
}

CoordinateSet Stages::upsample(const SparseTensor& slat, int finest) const {
  const Stage stage{"tokens", "subdividing", kShapeDecoder, inputs_of(slat),
                    str(finest, ' ', options_.max_tokens)};
  const Tensors result = run<FlexiDualGridVaeDecoder>(stage, [&](const auto& decoder) {
    const CoordinateSet voxels = subdivide_in_chunks(decoder, slat, chunking(stage, decoder));
    if (voxels.rows() == 0) throw Error("the shape is empty: try another seed or picture");
    const CoordinateSet tokens =
        cascade_tokens(voxels, kCoarse.grid << decoder.subdivisions(), finest, options_.max_tokens);
    return Tensors{{"coords", tokens.coords()}, {"grid", Tensor({tokens.spatial_shape().x}, {1})}};
  });
  return CoordinateSet(result.at("coords"),
                       {.grid = result.at("grid").item<int>(), .items = slat.items()});
}

std::pair<DualGrid, std::vector<SparseTensor>> Stages::decode_shape_slat(
    const SparseTensor& slat, const std::vector<SparseTensor>& guides) const {
  const Stage stage{"shape", "decoding shape", kShapeDecoder, inputs_of(slat, guides)};
  const Tensors result = run<FlexiDualGridVaeDecoder>(stage, [&](const auto& decoder) {
    const auto [voxels, subs] = decode_in_chunks(decoder, slat, guides, chunking(stage, decoder));
    const auto [vertices, intersected, quad_lerp] = decoder.dual_grid(voxels);
    Tensors shape{{"intersected", intersected.feats()}, {"quad_lerp", quad_lerp.feats()}};
    put(shape, "vertices", vertices);
    for (std::size_t level = 0; level < subs.size(); ++level)
      put(shape, str("subs.", level), subs[level]);
    return shape;
  });
  const SparseTensor vertices = get(result, "vertices", slat.items());
  if (vertices.rows() == 0) throw Error("the shape is empty: try another seed or picture");
  std::vector<SparseTensor> subs;
  while (result.contains(str("subs.", subs.size())))
    subs.push_back(get(result, str("subs.", subs.size()), slat.items()));
  return {{vertices, vertices.replace(result.at("intersected")),
           vertices.replace(result.at("quad_lerp"))},
          subs};
}

SparseTensor Stages::encode_shape_slat(const DualGrid& grid) const {
  const Tensor coords = grid.vertices.coords(), vertices = grid.vertices.feats(),
               intersected = grid.intersected.feats();
  const Stage stage{
      "encoded_shape", "encoding shape", kShapeEncoder, {coords, vertices, intersected}};
  const std::int64_t items = grid.vertices.items();
  const Tensors result = run<FlexiDualGridVaeEncoder>(stage, [&](const auto& encoder) {
    const SparseTensor x(vertices.to(device_), coords, {.items = items});
    Tensors latent;
    put(latent, "latent", encoder({x, x.replace(intersected.to(device_))}));
    report(stage.title, 1, 1);
    return latent;
  });
  return get(result, "latent", items);
}

SparseTensor Stages::sample_tex_slat(const Tensor& cond, Tier tier,
                                     const SparseTensor& shape_slat) {
  const std::int64_t channels = shape_slat.shape()[-1];
  const SparseTensor shape =
      (shape_slat - statistic("shape", "mean", channels)) / statistic("shape", "std", channels);
  return sample_slat("tex", tier, cond, shape.coordinate_set(), shape);
}

SparseTensor Stages::decode_tex_slat(const SparseTensor& slat,
                                     const std::vector<SparseTensor>& subs) const {
  const Stage stage{"material", "decoding texture", kTextureDecoder, inputs_of(slat, subs)};
  const Tensors result = run<SparseUnetVaeDecoder>(stage, [&](const auto& decoder) {
    Tensors material;
    put(material, "material",
        decode_in_chunks(decoder, slat, subs, chunking(stage, decoder)).voxels * 0.5f + 0.5f);
    return material;
  });
  return get(result, "material", slat.items());
}

}  // namespace espalier::models::trellis

#include "models/trellis/preflight.hpp"

#include "espalier/models/trellis/image_encoder.hpp"
#include "espalier/models/trellis/sampler.hpp"
#include "espalier/models/trellis/structure.hpp"
#include "io/file.hpp"

namespace espalier::models::trellis {

using detail::str;

Preflight::Preflight(const ModelFolder& folder, const Stages& stages, const Condition& condition,
                     const RunOptions& options, std::int64_t items)
    : folder_(folder), stages_(stages), condition_(condition), items_(items) {
  if (options.steps.value_or(1) < 1) throw Error("the number of steps must be positive");
  if (std::holds_alternative<Picture>(condition)) {
    agree("the features", kImageEncoder, model<ImageEncoder>(kImageEncoder).channels);
  } else if (std::holds_alternative<std::monostate>(condition) && !folder.is_seeded()) {
    throw Error("trained weights need a picture, or its features");
  }
  if (!options.resume_folder.empty()) {
    // If this fails, opening the file says why. The file is never published.
    std::error_code ignored;
    std::filesystem::create_directories(options.resume_folder, ignored);
    const detail::OutputFile trial("Pipeline", options.resume_folder + "/features.safetensors");
  }
}

template <class Model>
Model Preflight::model(const std::string& name) const {
  Model checked = folder_.check<Model>(name);
  stages_.activation_bytes(name, weight_bytes(checked));
  return checked;
}

void Preflight::agree(const std::string& what, const std::string& source, std::int64_t channels) {
  const std::int64_t first = channels_.try_emplace(what, channels).first->second;
  const std::string& other = sources_.try_emplace(what, source).first->second;
  if (channels != first) {
    throw Error(str("the channels of ", what, " are ", first, " for ", other, ", but ", channels,
                    " for ", source));
  }
}

void Preflight::flow(const std::string& name, const SLatFlowModel& model,
                     const std::string& sampler, Tier tier) {
  FlowEulerSampler::from_config(folder_.args()[sampler]).times();
  agree("the features", name, model.cond_channels);
  if (std::ranges::find(tiers_, tier.grid, &Tier::grid) != tiers_.end()) return;
  tiers_.push_back(tier);

  const auto* features = std::get_if<Features>(&condition_);
  if (features == nullptr) return;
  const Tensor given = Safetensors{*features}.at(tier.cond());
  const Shape shape = given.shape();
  if (items_ == 0 && shape.rank() == 3) items_ = shape[0];
  if (shape.rank() != 3 || shape.numel() == 0 || (shape[0] != 1 && shape[0] != items_) ||
      shape[2] != model.cond_channels || !is_floating(given.dtype())) {
    throw Error(str(tier.cond(), " must be floating-point [", std::max<std::int64_t>(items_, 1),
                    ", tokens, ", model.cond_channels, "], but is ", given.dtype(), ' ', shape));
  }
  if (!std::ranges::all_of(given.to_vector<float>(), [](float x) { return std::isfinite(x); }))
    throw Error(tier.cond() + " has a value that is not finite");
}

void Preflight::latent(const std::string& kind, const std::string& model, std::int64_t channels) {
  agree(str("the ", kind, " latent"), model, channels);
  for (const char* name : {"mean", "std"}) stages_.statistic(kind, name, channels);
}

void Preflight::structure(Tier tier) {
  const auto sampled = model<SparseStructureFlowModel>(kStructureFlow);
  flow(kStructureFlow, sampled, "sparse_structure_sampler", kCoarse);
  const auto decoder = model<SparseStructureDecoder>(kStructureDecoder);
  agree("the structure's latent", kStructureFlow, sampled.out_channels);
  agree("the structure's latent", kStructureDecoder, decoder.input_layer.weight.shape()[1]);
  if (const int side = sampled.resolution * decoder.upscaling; side % tier.grid != 0)
    throw Error(
        str("the structure has ", side, " cells a side, and cannot give a grid of ", tier.grid));
}

void Preflight::shape_flow(Tier tier) {
  const std::string name = tier.flow("shape");
  const auto sampled = model<SLatFlowModel>(name);
  flow(name, sampled, "shape_slat_sampler", tier);
  latent("shape", name, sampled.in_channels);
  latent("shape", name, sampled.out_channels);
}

void Preflight::texture_flow(Tier tier) {
  const std::string name = tier.flow("tex");
  const auto sampled = model<SLatFlowModel>(name);
  flow(name, sampled, "tex_slat_sampler", tier);
  latent("shape", name, sampled.in_channels - sampled.out_channels);
  latent("tex", name, sampled.out_channels);
}

int Preflight::shape_decoder() {
  const auto decoder = model<FlexiDualGridVaeDecoder>(kShapeDecoder);
  latent("shape", kShapeDecoder, decoder.from_latent.weight.shape()[1]);
  return decoder.subdivisions();
}

int Preflight::shape_encoder() {
  const auto encoder = model<FlexiDualGridVaeEncoder>(kShapeEncoder);
  latent("shape", kShapeEncoder, encoder.to_latent.weight.shape()[0] / 2);
  return int(encoder.blocks.size()) - 1;
}

void Preflight::texture_decoder(int subdivisions) {
  const auto decoder = model<SparseUnetVaeDecoder>(kTextureDecoder);
  latent("tex", kTextureDecoder, decoder.from_latent.weight.shape()[1]);
  agree("a material", "a mesh", kMaterial.size());
  agree("a material", kTextureDecoder, decoder.output_layer.weight.shape()[0]);
  if (decoder.subdivisions() != subdivisions) {
    throw Error(str(kTextureDecoder, " subdivides ", decoder.subdivisions(),
                    " times, and the shape ", subdivisions));
  }
}

}  // namespace espalier::models::trellis

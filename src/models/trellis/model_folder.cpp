#include "models/trellis/model_folder.hpp"

#include <cmath>
#include <set>

#include "espalier/models/trellis/image_encoder.hpp"
#include "espalier/models/trellis/structure.hpp"
#include "io/file.hpp"

namespace espalier::models::trellis {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using detail::str;

struct BuiltIn {
  std::string_view name, text;
};

constexpr BuiltIn kBuiltIn[] = {
#include "trellis_configs.inc"
};

const BuiltIn* built_in(const Pipeline::Source& source, const std::string& file) {
  const BuiltIn* found = std::ranges::find(kBuiltIn, file, &BuiltIn::name);
  return source.is_seeded && found != std::end(kBuiltIn) ? found : nullptr;
}

std::string find_config(const Pipeline::Source& source, const std::string& preferred) {
  for (const fs::path& file : {source.folder / preferred, source.folder / "pipeline.json"}) {
    if (built_in(source, file) != nullptr || exists(file)) return file;
  }
  throw Error(str('\'', source.folder.string(), "' has no pipeline.json. ",
                  source.is_seeded ? "Name 'small', 'full', or a folder of configurations"
                                   : "Download microsoft/TRELLIS.2-4B from Hugging Face"));
}

/// Seeds the default generator, which constructors draw from, and later restores the caller's
/// stream.
class OwnRandomStream {
 public:
  OwnRandomStream() { manual_seed(0); }
  OwnRandomStream(const OwnRandomStream&) = delete;
  ~OwnRandomStream() { manual_seed(outer_); }

 private:
  std::uint64_t outer_ = default_generator().state();
};

/// Draws weights that preserve a signal's variance. The default initialisation would not do,
/// because its residual branches start at zero and would not affect the output.
template <class Model>
void draw_weights(const Model& model) {
  Generator generator(1);
  for_each_product(
      model.named_parameters(), [&](const nn::Parameter& weight, const nn::Parameter& bias) {
        const float bound = std::sqrt(3.f / float(weight.shape().slice(1).numel()));
        weight.initialize(rand(weight.shape(), weight.device(), generator) * (2 * bound) - bound);
        if (bias.defined()) nn::init::zeros(bias);
      });
  if constexpr (std::is_same_v<Model, SparseStructureDecoder>) {
    // A trained decoder marks a few cells in a hundred, and the later stages' time depends on that.
    nn::init::constant(model.out_layer.parameters().back(), -1.5f);
  }
  for (const nn::Parameter& parameter : model.parameters()) parameter.value();
}

template <class Model>
nn::StateDict map_weights(const std::string& path) {
  if constexpr (std::is_same_v<Model, ImageEncoder>) return ImageEncoder::map_weights(path);
  return map_safetensors(path).tensors;
}

std::string stamp_of(const fs::path& file) {
  return str(canonical(file).string(), ' ', file_size(file), ' ',
             last_write_time(file).time_since_epoch().count(), '\n');
}

}  // namespace

ModelFolder::ModelFolder(Pipeline::Source& source, const std::string& config_file)
    : source_(source),
      config_file_(find_config(source, config_file)),
      config_text_(text_of(config_file_)),
      args_(read(config_file_)["args"]) {}

ModelFolder::Files ModelFolder::files_of(const std::string& name) const {
  if (name == kImageEncoder) {
    const fs::path folder = source_.folder / args_[name]["args"].get<std::string>("model_name");
    return {folder / "config.json", folder};
  }
  const std::string stem = source_.folder / args_["models"].get<std::string>(name);
  return {stem + ".json", stem + ".safetensors"};
}

std::string ModelFolder::text_of(const std::string& file) const {
  const BuiltIn* own = built_in(source_, file);
  return own != nullptr ? std::string(own->text) : detail::InputFile("Pipeline", file).read_rest();
}

Config ModelFolder::read(const std::string& file) const {
  return built_in(source_, file) != nullptr ? Config::parse(text_of(file), file)
                                            : Config::read(file);
}

std::string ModelFolder::fingerprint(const std::string& name) const {
  const auto [config, weights] = files_of(name);
  std::string text = text_of(config);
  if (is_seeded()) return text;
  if (!fs::is_directory(weights)) return text + stamp_of(weights);
  std::set<std::string> stamps;
  for (const fs::directory_entry& entry : fs::directory_iterator(weights)) {
    if (entry.is_regular_file()) stamps.insert(stamp_of(entry));
  }
  return text + detail::join(stamps);
}

template <class Model>
Model ModelFolder::build(const std::string& name) const {
  const OwnRandomStream stream;
  const Config config = read(files_of(name).config);
  if constexpr (std::is_same_v<Model, ImageEncoder>) {
    return Model(config);
  } else {
    return Model(args_in(config, Model::kNames));
  }
}

template <class Model>
Model ModelFolder::check(const std::string& name) const {
  if (!is_seeded()) {
    const std::string path = files_of(name).weights;
    Model trial = build<Model>(name);
    const nn::StateDict state = map_weights<Model>(path);
    // With the file's own dtypes, loading only compares the names and the shapes, and reads no
    // data.
    for (const auto& [key, parameter] : trial.named_parameters()) {
      const auto stored = state.find(key);
      if (stored != state.end() && is_floating(stored->second.dtype()))
        parameter.convert({stored->second.dtype(), Device::cpu()});
    }
    try {
      trial.load_state_dict(state);
    } catch (const Error& error) {
      throw Error(str('\'', path, "': ", error.what()));
    }
  }
  return build<Model>(name);
}

template <class Model>
Model ModelFolder::load(const std::string& name) const {
  const std::string path = files_of(name).weights;
  const std::lock_guard lock(source_.mutex);
  auto& [kept_print, kept] = source_.kept[path];
  const std::string print = options().keep_models ? fingerprint(name) : "";
  if (const Model* same = std::any_cast<Model>(&kept); same != nullptr && kept_print == print)
    return *same;
  kept.reset();
  Model model = build<Model>(name);
  model.to(options().device).eval();
  if (is_seeded()) {
    draw_weights(model);
  } else {
    model.load_state_dict(map_weights<Model>(path));
  }
  if (options().keep_models) kept = model, kept_print = print;
  return model;
}

#define ESPALIER_INSTANTIATE(Model)                            \
  template Model ModelFolder::build(const std::string&) const; \
  template Model ModelFolder::check(const std::string&) const; \
  template Model ModelFolder::load(const std::string&) const;
ESPALIER_INSTANTIATE(ImageEncoder)
ESPALIER_INSTANTIATE(SparseStructureFlowModel)
ESPALIER_INSTANTIATE(SparseStructureDecoder)
ESPALIER_INSTANTIATE(SLatFlowModel)
ESPALIER_INSTANTIATE(FlexiDualGridVaeEncoder)
ESPALIER_INSTANTIATE(FlexiDualGridVaeDecoder)
ESPALIER_INSTANTIATE(SparseUnetVaeDecoder)
#undef ESPALIER_INSTANTIATE

}  // namespace espalier::models::trellis

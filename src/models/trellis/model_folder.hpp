// Finding, checking and loading the models that a pipeline's configuration names.
#pragma once

#include <any>
#include <filesystem>
#include <mutex>

#include "espalier/models/trellis/pipeline.hpp"

namespace espalier::models::trellis {

struct Pipeline::Source {
  std::filesystem::path folder;
  PipelineOptions options;
  bool is_seeded = false;
  /// The models that `keep_models` keeps, by their paths, each with its fingerprint.
  std::map<std::string, std::pair<std::string, std::any>> kept = {};
  std::mutex mutex = {};
};

inline constexpr const char* kImageEncoder = "image_cond_model";

/// A `name` is `kImageEncoder`, or a key of the configuration's "models".
class ModelFolder {
 public:
  /// It reads `config_file` or, if the folder lacks that, pipeline.json.
  ModelFolder(Pipeline::Source& source, const std::string& config_file);

  const PipelineOptions& options() const { return source_.options; }
  bool is_seeded() const { return source_.is_seeded; }
  const Config& args() const { return args_; }

  /// Builds the model without computing any weight, which costs little.
  template <class Model>
  Model build(const std::string& name) const;
  /// The same, but it throws unless the folder's weights fit the model.
  template <class Model>
  Model check(const std::string& name) const;
  /// The model on the device, ready to run.
  template <class Model>
  Model load(const std::string& name) const;

  /// A text that changes whenever the model's files do.
  std::string fingerprint(const std::string& name) const;
  /// The text of the pipeline's configuration, as `args` has it.
  const std::string& config_text() const { return config_text_; }

 private:
  struct Files {
    std::string config, weights;
  };

  Files files_of(const std::string& name) const;
  /// The text of a JSON file, which may be one of those that are built into the library.
  std::string text_of(const std::string& file) const;
  Config read(const std::string& file) const;

  Pipeline::Source& source_;
  std::string config_file_, config_text_;
  Config args_;
};

/// The bytes of a model's parameters.
template <class Model>
std::int64_t weight_bytes(const Model& model) {
  std::int64_t bytes = 0;
  for (const nn::Parameter& parameter : model.parameters())
    bytes += parameter.numel() * std::int64_t(size_of(parameter.dtype()));
  return bytes;
}

}  // namespace espalier::models::trellis

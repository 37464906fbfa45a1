// An index is JSON whose "weight_map" gives each tensor's file. The files lie beside it.
#include <filesystem>

#include "core/text.hpp"
#include "espalier/io/model_config.hpp"
#include "espalier/io/safetensors.hpp"

namespace espalier {
namespace {

/// A broken link counts, so that the error is about it.
bool is_listed(const std::filesystem::path& file) {
  std::error_code absent;
  return exists(symlink_status(file, absent));
}

std::string checkpoint_in(const std::filesystem::path& folder) {
  // The names of transformers, then those of diffusers.
  for (const char* stem : {"model", "diffusion_pytorch_model"}) {
    for (const char* suffix : {".safetensors", ".safetensors.index.json"}) {
      std::filesystem::path file = folder / detail::str(stem, suffix);
      if (is_listed(file)) return file;
    }
  }
  const bool pickled =
      is_listed(folder / "pytorch_model.bin") || is_listed(folder / "pytorch_model.bin.index.json");
  detail::fail("map_checkpoint", '\'', folder.string(),
               "' has neither model.safetensors nor model.safetensors.index.json",
               pickled ? "; pytorch_model.bin is a pickle, which must be converted first" : "");
}

Safetensors map_shards(const std::filesystem::path& index) {
  const ModelConfig places = ModelConfig::read(index)["weight_map"];
  std::map<std::string, Safetensors> shards;
  Safetensors whole;
  for (const std::string& name : places.keys()) {
    const auto file = places.get<std::string>(name);
    if (file.find('/') != std::string::npos) {
      places[name].refuse("must name a file beside the index, not '" + file + "'");
    }
    if (!shards.contains(file)) shards[file] = map_safetensors(index.parent_path() / file);
    auto tensor = shards[file].tensors.extract(name);
    if (!tensor) places[name].refuse("names '" + file + "', which has no such tensor");
    whole.tensors.insert(std::move(tensor));
  }
  for (auto& [file, shard] : shards) {
    if (!shard.tensors.empty()) {
      places.refuse(detail::str("does not place '", shard.tensors.begin()->first, "' in '", file,
                                "', which has it"));
    }
    whole.metadata.merge(shard.metadata);
  }
  return whole;
}

}  // namespace

Safetensors map_checkpoint(const std::string& path) {
  std::error_code absent;
  const std::string file = std::filesystem::is_directory(path, absent) ? checkpoint_in(path) : path;
  return file.ends_with(".index.json") ? map_shards(file) : map_safetensors(file);
}

}  // namespace espalier

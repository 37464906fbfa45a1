// An index is JSON whose "weight_map" gives each tensor's file. The files lie beside it.
#include <filesystem>

#include "core/text.hpp"
#include "espalier/io/model_config.hpp"
#include "espalier/io/safetensors.hpp"
#include "espalier/io/torch.hpp"
#include "io/binary.hpp"
#include "io/json.hpp"
#include "io/zip.hpp"

namespace espalier {
namespace {

/// Whether the file exists. A broken symbolic link counts, so that the error names that link.
bool is_listed(const std::filesystem::path& file) {
  std::error_code absent;
  return exists(symlink_status(file, absent));
}

std::string checkpoint_in(const std::filesystem::path& folder) {
  // The file names that the transformers and diffusers libraries use.
  for (const char* name : {"model.safetensors", "diffusion_pytorch_model.safetensors",
                           "pytorch_model.bin", "diffusion_pytorch_model.bin"}) {
    for (const char* suffix : {"", ".index.json"}) {
      std::filesystem::path file = folder / detail::str(name, suffix);
      if (is_listed(file)) return file;
    }
  }
  detail::fail("map_checkpoint", '\'', folder.string(),
               "' has neither model.safetensors nor pytorch_model.bin, nor an index of either");
}

/// Decides by content, because suffixes vary too much. A pickle starts with 0x80, but so may the
/// header length of a safetensors file, so the first eight bytes must also be too large for one.
bool is_torch_file(const std::string& path) {
  const std::string start = detail::InputFile("map_checkpoint", path).peek(sizeof(std::uint64_t));
  if (start.starts_with(detail::kZipMagic)) return true;
  return start.starts_with('\x80') && start.size() == sizeof(std::uint64_t) &&
         detail::load_unaligned<std::uint64_t>(start.data(), false) > detail::kMaxJsonBytes;
}

Safetensors map_weights(const std::string& path) {
  return is_torch_file(path) ? Safetensors{load_torch(path)} : map_safetensors(path);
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
    if (!shards.contains(file)) shards[file] = map_weights(index.parent_path() / file);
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
  return file.ends_with(".index.json") ? map_shards(file) : map_weights(file);
}

}  // namespace espalier

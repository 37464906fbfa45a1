// Files of tensors: safetensors, an index of them, PyTorch's and .npy.
#include <filesystem>

#include "espalier/io/npy.hpp"
#include "espalier/io/safetensors.hpp"
#include "espalier/io/torch.hpp"
#include "fuzz/properties.hpp"
#include "fuzz/targets.hpp"

namespace fuzz {

std::string examine_safetensors(const std::string& path) {
  const auto loaded = attempt_file([&] { return es::load_safetensors(path); });
  const auto mapped = attempt_file([&] { return es::map_safetensors(path); });
  require(loaded.has_value() == mapped.has_value(), "loading and mapping refuse the same files");
  if (!loaded) return loaded.refusal;
  require(identical(loaded->tensors, mapped->tensors) && loaded->metadata == mapped->metadata,
          "loading and mapping agree");

  std::size_t bytes = 0;
  for (const auto& entry : loaded->tensors) bytes += entry.second.nbytes();
  require(bytes < 4 * std::filesystem::file_size(path), "elements grow at most fourfold");

  es::save_safetensors(path + ".copy", *loaded);
  const es::Safetensors copy = es::load_safetensors(path + ".copy");
  require(identical(copy.tensors, loaded->tensors) && copy.metadata == loaded->metadata,
          "what is saved loads the same");
  return summary(loaded->tensors);
}

std::string examine_index(const std::string& path) {
  const auto scalar = [](float value) { return es::Tensor(std::vector{value}, es::Shape{}); };
  const Tensors first{{"a", scalar(1)}, {"b", scalar(2)}}, second{{"c", scalar(3)}};
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  if (!exists(folder / "2.safetensors")) {
    es::save_safetensors(folder / "1.safetensors", {first});
    es::save_safetensors(folder / "2.safetensors", {second});
  }

  const auto whole = attempt_file([&] { return es::map_checkpoint(path).tensors; });
  if (!whole) return whole.refusal;
  Tensors shards = whole->contains("a") ? first : Tensors();
  if (whole->contains("c")) shards.insert(second.begin(), second.end());
  require(identical(*whole, shards), "a checkpoint is made of whole shards");
  return summary(*whole);
}

std::string examine_torch(const std::string& path) {
  const auto tensors = attempt_file([&] { return es::load_torch(path); });
  attempt_file([&] { return es::load_torch(path, "state_dict"); });
  if (!tensors) return tensors.refusal;
  require(!tensors->empty(), "a state dict has a tensor");
  for (const auto& [name, tensor] : *tensors) {
    if (tensor.dtype() != es::boolean) continue;
    require(stored_bytes(tensor).find_first_not_of("\0\1", 0, 2) == std::string::npos,
            "a boolean is 0 or 1");
  }
  return summary(*tensors);
}

std::string examine_npy(const std::string& path) {
  const auto tensor = attempt_file([&] { return es::load_npy(path); });
  std::string points = examine_points(path);
  // Only `load_points` reads a structured array.
  if (!tensor) return points.starts_with("refused") ? tensor.refusal : points;
  require(points.starts_with("refused") || tensor->ndim() == 2, "points come from a matrix");
  require(tensor->nbytes() < 2 * std::filesystem::file_size(path), "elements at most double");

  es::save_npy(path + ".copy", *tensor);
  require(identical(es::load_npy(path + ".copy"), *tensor), "what is saved loads the same");
  return summary(*tensor);
}

}  // namespace fuzz

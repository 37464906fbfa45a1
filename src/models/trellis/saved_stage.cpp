#include "models/trellis/saved_stage.hpp"

#include "cache/disk_cache.hpp"
#include "core/text.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

using detail::cache::digest;

constexpr const char* kHashKey = "espalier_inputs";

}  // namespace

SavedStage::SavedStage(std::string path, const std::string& settings,
                       const std::vector<Tensor>& inputs)
    : path_(std::move(path)) {
  std::string text = detail::str(ESPALIER_VERSION, '\n', settings);
  for (const Tensor& input : inputs)
    text += detail::str('\n', input.dtype(), input.shape(), digest(bytes_of(input)));
  hash_ = digest(text);
}

std::optional<Tensors> SavedStage::read(Device device) const try {
  if (map_safetensors(path_).metadata[kHashKey] != hash_) return {};
  return load_safetensors(path_, device).tensors;
} catch (const OutOfMemoryError&) {
  throw;
} catch (const Error&) {
  return {};
}

void SavedStage::write(const Tensors& result) const {
  save_safetensors(path_, {result, {{kHashKey, hash_}}});
}

}  // namespace espalier::models::trellis

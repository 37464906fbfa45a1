#include "models/trellis/saved_stage.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include "core/text.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

constexpr const char* kHashKey = "espalier_inputs";

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

SavedStage::SavedStage(std::string path, const std::string& settings,
                       const std::vector<Tensor>& inputs)
    : path_(std::move(path)) {
  std::string text = detail::str(ESPALIER_VERSION, '\n', settings);
  for (const Tensor& input : inputs)
    text += detail::str('\n', input.dtype(), input.shape(), hash_of(bytes_of(input)));
  hash_ = hash_of(text);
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

// Lists the index maps that are cached on a coordinate set, with their sizes.
#include "coords/resampling.hpp"
#include "core/text.hpp"

namespace espalier::detail {
namespace {

std::size_t total_bytes(const Voxels& voxels) {
  std::size_t total = voxels.coords()->bytes();
  for (const CacheEntry& entry : voxels.inventory()) total += entry.bytes;
  return total;
}

}  // namespace

std::vector<CacheEntry> Voxels::inventory() const {
  std::vector<CacheEntry> entries;
  const auto note = [&](std::string name, std::size_t bytes) {
    if (bytes > 0) entries.push_back({std::move(name), bytes});
  };
  note("sorted keys", bytes_of(entries_));
  note("hash table", bytes_of(hash_table_));
  note("layout", layout_->bytes());
  neighbors_.for_each([&](const std::array<int, 6>& key, const auto& relation) {
    note(str("neighbors, kernel ", Int3(key[0], key[1], key[2]), ", dilation ",
             Int3(key[3], key[4], key[5])),
         relation->bytes());
  });
  resamplings_.for_each([&](const Window& window, const auto& resampling) {
    note(str("scale, ", window), resampling->bytes() + total_bytes(*resampling->voxels()));
  });
  layout_->derived().for_each([&](std::string_view name, const Derived& derived) {
    const std::size_t rows = derived.voxels   ? total_bytes(*derived.voxels)
                             : derived.layout ? derived.layout->bytes()
                                              : 0;
    note(std::string(name), rows + bytes_of(derived.sources) + bytes_of(derived.slots) +
                                bytes_of(derived.offsets) + bytes_of(derived.table));
  });
  copies_.for_each([&](int, const VoxelsPtr& copy) {
    note(str("copy on ", copy->device()), total_bytes(*copy));
  });

  const std::lock_guard lock(user_entries_.mutex);
  for (const auto& [key, kept] : user_entries_.tensors) entries.push_back({key, kept.bytes, true});
  return entries;
}

}  // namespace espalier::detail

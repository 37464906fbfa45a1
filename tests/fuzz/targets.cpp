#include "fuzz/targets.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <stdexcept>

namespace fuzz {
namespace {

/// Makes the length at `offset` reach to the end of `ending`, and over the blanks that follow.
template <class Length>
void mend_length(std::span<char> bytes, std::size_t offset, std::string_view ending) {
  const std::string_view text(bytes.data(), bytes.size());
  const std::size_t start = offset + sizeof(Length), found = text.find(ending, start);
  if (found == std::string_view::npos) return;
  const std::size_t end = std::min(text.find_first_not_of(' ', found + ending.size()), text.size());
  const auto length = static_cast<Length>(end - start);
  std::memcpy(&bytes[offset], &length, sizeof length);
}

void mend_safetensors(std::span<char> bytes) { mend_length<std::uint64_t>(bytes, 0, "}}"); }
void mend_npy(std::span<char> bytes) { mend_length<std::uint16_t>(bytes, 8, "\n"); }

/// A .vxz file gives the offset of its header's end, in big-endian order.
void mend_vxz(std::span<char> bytes) {
  const std::size_t found = std::string_view(bytes.data(), bytes.size()).find("}]}", 8);
  if (found == std::string_view::npos) return;
  const std::uint32_t end = __builtin_bswap32(static_cast<std::uint32_t>(found + 3));
  std::memcpy(&bytes[4], &end, sizeof end);
}

constexpr Target kTargets[]{{"safetensors", ".safetensors", examine_safetensors, mend_safetensors},
                            {"state", ".safetensors", examine_state, mend_safetensors},
                            {"index", ".index.json", examine_index},
                            {"config", ".json", examine_config},
                            {"npy", ".npy", examine_npy, mend_npy},
                            {"npz", ".npz", examine_points},
                            {"torch", ".pt", examine_torch},
                            {"pcd", ".pcd", examine_points},
                            {"las", ".las", examine_las},
                            {"ply", ".ply", examine_points},
                            {"vxz", ".vxz", examine_voxels, mend_vxz},
                            {"bin", ".bin", examine_bin},
                            {"text", ".csv", examine_points}};

}  // namespace

std::string Target::run(const std::string& folder, std::string_view bytes) const {
  const std::string path = folder + "/input" + suffix;
  // Overwriting a file makes ext4 write it to the disk.
  std::remove(path.c_str());
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
  return examine(path);
}

std::span<const Target> targets() { return kTargets; }

const Target& target_named(std::string_view name) {
  const Target* found = std::ranges::find(kTargets, name, &Target::name);
  if (found != std::end(kTargets)) return *found;
  throw std::invalid_argument("no fuzz target is named '" + std::string(name) + "'");
}

}  // namespace fuzz

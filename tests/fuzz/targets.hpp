// What must hold of each reader, whatever a file has in it. scripts/fuzz searches for a file that
// breaks one of these, and replay_test.cpp runs them on the seeds and on what has been found.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fuzz {

struct Target {
  /// Also of its folder in seeds/, and of its file in dictionaries/.
  std::string_view name;
  const char* suffix;
  /// Reads the file, and gives a summary of it or else "refused: " and the message. Anything that
  /// it throws is a fault. It may write more files into the same folder.
  std::string (*examine)(const std::string& path);
  /// Corrects a length in a mutated file, so that the search gets beyond it. It may be null.
  void (*mend)(std::span<char> bytes) = nullptr;

  /// Examines these bytes as a file in `folder`.
  std::string run(const std::string& folder, std::string_view bytes) const;
};

std::span<const Target> targets();
const Target& target_named(std::string_view name);

std::string examine_safetensors(const std::string& path);
std::string examine_npy(const std::string& path);
std::string examine_torch(const std::string& path);
std::string examine_state(const std::string& path);
std::string examine_index(const std::string& path);
std::string examine_config(const std::string& path);
std::string examine_points(const std::string& path);
std::string examine_las(const std::string& path);
std::string examine_bin(const std::string& path);
std::string examine_voxels(const std::string& path);

}  // namespace fuzz

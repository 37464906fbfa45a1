// Where NVIDIA's libraries may be installed.
#pragma once

#include "core/library.hpp"

namespace espalier::detail {

/// Each of `names` on the loader's path, and then in each place where the toolkit may be.
inline std::vector<std::string> toolkit_files(const std::vector<std::string>& names) {
  std::vector<std::string> folders{""};
  for (const char* root : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const std::string prefix = environment(root); !prefix.empty()) {
      folders.insert(folders.end(), {prefix + "/lib64/", prefix + "/lib/"});
    }
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  std::vector<std::string> files;
  for (const std::string& folder : folders) {
    for (const std::string& name : names) files.push_back(folder + name);
  }
  return files;
}

}  // namespace espalier::detail

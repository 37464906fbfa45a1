#include "cuda/toolkit.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "cache/files.hpp"
#include "core/command.hpp"

namespace espalier::detail::cuda {
namespace {

namespace fs = std::filesystem;

/// Sorted, so that the choice does not depend on the file system. Empty if there is no such folder.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> nearby_package_folders() {
  std::vector<fs::path> folders;
  if (Dl_info self{}; ::dladdr(reinterpret_cast<void*>(&wheel_files), &self) != 0) {
    for (fs::path at = self.dli_fname; at.has_relative_path(); at = at.parent_path()) {
      if (at.filename().string().ends_with("-packages")) folders.push_back(at);
    }
  }
  for (const char* root : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string prefix = environment(root);
    if (prefix.empty()) continue;
    for (const fs::path& python : entries_of(prefix + "/lib")) {
      if (python.filename().string().starts_with("python3"))
        folders.push_back(python / "site-packages");
    }
  }
  return folders;
}

std::vector<fs::path> python_package_folders() {
  const std::optional<Command> python = Command::find("python3");
  if (!python) return {};
  const cache::TemporaryFolder scratch;
  python->run({"-c", "import sys; print(*sys.path, sep='\\n')"}, scratch / "path");
  std::istringstream lines(cache::read_file(scratch / "path").value_or(""));
  std::vector<fs::path> folders;
  for (std::string line; std::getline(lines, line);) {
    // Skip relative entries: `sys.path` has the working folder, which is unsafe to load from.
    if (line.starts_with('/')) folders.emplace_back(line);
  }
  return folders;
}

}  // namespace

std::vector<std::string> toolkit_files(const std::vector<std::string>& names) {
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

// CUDA 12's wheels have a folder each, such as nvidia/cuda_nvrtc/lib. CUDA 13's share nvidia/cu13.
std::vector<std::string> wheel_files(const std::string& name) {
  std::vector<std::string> files;
  for (const auto list_folders : {nearby_package_folders, python_package_folders}) {
    for (const fs::path& packages : list_folders()) {
      for (const fs::path& wheel : entries_of(packages / "nvidia")) {
        std::error_code ignored;
        if (fs::exists(wheel / "lib" / name, ignored)) files.push_back(wheel / "lib" / name);
      }
    }
    if (!files.empty()) break;
  }
  return files;
}

}  // namespace espalier::detail::cuda

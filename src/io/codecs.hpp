// The libraries that decompress files. Each is loaded when a file first needs it, so a program
// neither links them nor needs them installed for other formats.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/library.hpp"
#include "io/file.hpp"

namespace espalier::detail {

/// Loads the first of `names` that is on the loader's path or in the active conda environment. If
/// there is none, it throws an error about `file` that includes `how_to_install`.
inline Library load_codec(const NamedFile& file, std::vector<std::string> names,
                          std::string_view how_to_install) {
  if (const std::string prefix = environment("CONDA_PREFIX"); !prefix.empty()) {
    for (std::size_t i = 0, count = names.size(); i < count; ++i) {
      names.push_back(str(prefix, "/lib/", names[i]));
    }
  }
  return {file.op(), names,
          str('\'', abridged(file.path()), "' needs ", abridged(names[0]),
              ", which cannot be loaded: ", how_to_install)};
}

}  // namespace espalier::detail

// The version of what Espalier itself keeps in safetensors: the names, shapes and meanings of the
// tensors in a module's checkpoint and in a training state. tests/io/frozen has a file of each.
#pragma once

#include <string>

#include "espalier/io/safetensors.hpp"

namespace espalier::detail {

/// Saves `content` as safetensors, with this release's format version in the metadata.
void save_versioned(const std::string& path, Safetensors content);

/// Whether `save_versioned` wrote the file that `content` came from.
bool is_versioned(const Safetensors& content);

/// Refuses a later format version. A file without one, as other libraries write, is version 1.
void check_format_version(const std::string& path, const Safetensors& content);

}  // namespace espalier::detail

// TRELLIS.2's JSON configurations.
#pragma once

#include <espalier/espalier.hpp>
#include <span>
#include <string>

namespace trellis {

namespace es = espalier;

using Config = es::ModelConfig;

/// Reads a file of the form `{"name", "args"}` and returns its args. Its name must be in `names`.
Config read_args(const std::string& path, std::span<const char* const> names);

}  // namespace trellis

// TRELLIS.2's JSON configurations.
#pragma once

#include <espalier/espalier.hpp>
#include <span>
#include <string>

namespace trellis {

namespace es = espalier;

using Config = es::ModelConfig;

/// The arguments in a file of `{"name", "args"}`, whose name must be one of `names`.
Config read_args(const std::string& path, std::span<const char* const> names);

}  // namespace trellis

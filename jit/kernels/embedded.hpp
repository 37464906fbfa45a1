// The files of this folder, as text inside the library.
#pragma once

#include <string>
#include <vector>

namespace espalier::detail {

/// The named files, such as "kernels/cpu/rows.hpp", with all that they include, each once.
std::string embedded_source(const std::vector<std::string>& names);

}  // namespace espalier::detail

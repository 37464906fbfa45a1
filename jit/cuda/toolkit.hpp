// Where NVIDIA's libraries may be installed.
#pragma once

#include "core/library.hpp"

namespace espalier::detail::cuda {

/// Candidate paths for `names`: first the bare names, which use the loader's search path, and then
/// each folder where the toolkit may be installed.
std::vector<std::string> toolkit_files(const std::vector<std::string>& names);

/// The files of that name in NVIDIA's pip wheels: beside this library if that is in a Python
/// package, in the active virtual or conda environment, and wherever `python3` finds packages.
/// It starts `python3` only if the other places have none.
std::vector<std::string> wheel_files(const std::string& name);

}  // namespace espalier::detail::cuda

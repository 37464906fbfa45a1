// Cutting a program into kernels.
#pragma once

#include <vector>

#include "emit/fusion.hpp"
#include "emit/target.hpp"
#include "ir/program.hpp"

namespace espalier::detail {

/// The kernels, in the order in which they run. The result depends on the program's key alone.
std::vector<Fusion> schedule(const Program& program, const Target& target);

}  // namespace espalier::detail

// Timing each tile shape that a GPU's product may have.
#pragma once

#include <string>

#include "timing.hpp"

namespace bench {

/// Prints a line for each shape, and how far the default is from the best. All the products of a
/// workload change their shape together.
void print_sweep(const std::string& name, Rotation& rotation, int turns);

}  // namespace bench

// Cutting a program into kernels.
#pragma once

#include <vector>

#include "codegen/fusion.hpp"
#include "codegen/target.hpp"
#include "ir/program.hpp"

namespace espalier::detail::schedule {

using namespace ir;

/// The kernels, in the order in which they run. The result depends on the program's key alone.
std::vector<codegen::Fusion> make_fusions(const Program& program, const codegen::Target& target);

}  // namespace espalier::detail::schedule

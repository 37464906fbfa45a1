// The instruction sets that CPU kernels are compiled for.
#pragma once

#include <string>
#include <vector>

#include "templates/target.hpp"

namespace espalier::detail::cpu {

struct InstructionSet {
  std::string name;
  std::vector<std::string> flags;
  templates::Target target;
};

/// Returns the instruction set that `ESPALIER_CPU` names, or else the best that this CPU supports.
/// If there is no compiler, it prefers the best one for which the cache has kernels.
InstructionSet choose_instruction_set(bool has_compiler);

}  // namespace espalier::detail::cpu

// The host compiler as a JIT.
#pragma once

#include <memory>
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
InstructionSet choose_instruction_set();

/// A function's address. It keeps the function's library loaded.
using LoadedFunction = std::shared_ptr<void>;

/// Compiles `text`, unless the disk cache has it, and loads the function `name`.
LoadedFunction load_function(const std::string& text, const std::string& name,
                             const InstructionSet& set);

}  // namespace espalier::detail::cpu

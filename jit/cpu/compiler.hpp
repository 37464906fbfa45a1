// The host compiler as a JIT.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cpu/instruction_set.hpp"
#include "templates/launch.hpp"

namespace espalier::detail::cpu {

/// A function's address. It keeps the function's library loaded.
using LoadedFunction = std::shared_ptr<void>;

/// Compiles `text`, unless the disk cache has it, and loads the function `name`.
LoadedFunction load_function(const std::string& text, const std::string& name,
                             const InstructionSet& set);

/// Puts the kernels that the disk cache lacks into it, with several in each run of the compiler.
/// They then share its start, the parsing of their templates, and the linking. Kernels that fail
/// to compile are left out.
void compile_together(std::vector<const templates::KernelSource*> sources,
                      const InstructionSet& set);

/// Whether this machine can compile kernels.
bool has_compiler();

}  // namespace espalier::detail::cpu

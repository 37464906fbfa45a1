// Reporting a mistake in a `CustomOp` in its user's own text.
#pragma once

#include "espalier/core/error.hpp"
#include "ir/program.hpp"

namespace espalier::detail::runtime {

/// If the compiler's log blames one of the program's `CustomOp`s, this throws an error that shows
/// that op's formula and the functions that it may call. Otherwise it returns.
void blame_custom_op(const ir::Program& program, const CompileError& error);

}  // namespace espalier::detail::runtime

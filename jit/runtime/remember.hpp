// Deciding which of an evaluation's stored values its held nodes remember. See ir/held.hpp.
#pragma once

#include <vector>

#include "ir/program.hpp"

namespace espalier::detail::runtime {

/// Of the steps that are `stored`, those that an expression outside the statement can read, and
/// that depend on no memory that may change.
std::vector<bool> worth_remembering(const ir::Program& program, std::vector<bool> stored);

/// Makes the held nodes of each step remember its buffer, unless that is null.
void remember(const ir::Program& program, std::span<const BufferPtr> buffers);

bool remembers(const ir::Node& node);

/// Copies the result of a held node if an earlier result still has the same memory. The host may
/// write to either.
void unshare(BufferPtr& result, const ir::Node& node);

/// Keeps the program's held nodes as they are, for a statement that will be repeated and compared.
void keep_unchanged(const ir::Program& program);

}  // namespace espalier::detail::runtime

// Joining a kernel that pools groups of rows with one that hands each group's result to its rows.
#pragma once

#include <vector>

#include "codegen/fusion.hpp"
#include "ir/program.hpp"

namespace espalier::detail::schedule {

using namespace ir;

/// The joined kernel takes a group at a time, so its rows are read from memory once and the pooled
/// values are never stored. Nothing else may need those, which is known only once all the kernels
/// are. It has at most `most_steps`.
void join_pools(const Program& program, int most_steps, std::vector<codegen::Fusion>& fusions);

}  // namespace espalier::detail::schedule

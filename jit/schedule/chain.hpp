// Joining a producer kernel and its consumer into one, where a template can run both.
#pragma once

#include "schedule/schedule.hpp"

namespace espalier::detail::schedule {

/// `fusions` is in running order, and stays so. This comes after the scheduler's pass, because only
/// then is it known who else needs a producer's results.
void chain_kernels(const Program& program, const Target& target, std::vector<Fusion>& fusions);

}  // namespace espalier::detail::schedule

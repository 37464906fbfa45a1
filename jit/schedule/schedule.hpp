// Dividing a program into kernels. scheduler.hpp explains how.
#pragma once

#include <unordered_set>
#include <vector>

#include "templates/kernel_template.hpp"

namespace espalier::detail::schedule {

using namespace templates;

/// The kernels, in the order in which they run. The result depends on the program's key alone, and
/// on which of its extents are `open`.
std::vector<Fusion> make_fusions(const Program& program, const Target& target,
                                 const std::vector<i64>& open = {});

/// Bounds a kernel's compilation time, and keeps its arguments within CUDA's 4 KB. It counts steps,
/// and a step that has several arguments counts as several.
inline constexpr int kMaxKernelSize = 256;

/// Fills in the steps that `fusion` computes and loads: all that its results need, down to the
/// steps for which `is_stored` holds.
template <class IsStored>
void list_steps(const Program& program, Fusion& fusion, const IsStored& is_stored) {
  std::unordered_set<int> seen;
  std::vector<int> pending;
  for (const auto& result : fusion.results) pending.push_back(result.step);
  while (!pending.empty()) {
    const int step = pending.back();
    pending.pop_back();
    if (step < 0 || !seen.insert(step).second) continue;
    const bool stored = is_stored(step);
    (stored ? fusion.loaded : fusion.computed).push_back(step);
    if (!stored) std::ranges::copy(program.steps[step].operands, std::back_inserter(pending));
  }
  std::ranges::sort(fusion.computed);
  std::ranges::sort(fusion.loaded);
}

}  // namespace espalier::detail::schedule

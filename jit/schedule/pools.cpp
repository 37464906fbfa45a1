#include "schedule/pools.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "codegen/hook.hpp"

namespace espalier::detail::schedule {
namespace {

/// For each step, the outputs and kernels that need it from memory.
std::vector<int> count_needs(const Program& program, const std::vector<codegen::Fusion>& fusions) {
  std::vector<int> needs(program.steps.size());
  for (const Output& output : program.outputs) ++needs[output.step];
  for (const codegen::Fusion& fusion : fusions) {
    for (const int step : fusion.loaded) ++needs[step];
  }
  return needs;
}

/// The width in which `node` reads the same row of its source, when it is itself read in rows of
/// `width`; or 0 if it reads elsewhere.
i64 width_beneath(const Node& node, i64 width) {
  if (width == 0 || node.relation() != nullptr) return 0;
  if (const auto* gather = node.as<Gather>()) {
    return gather->width == width && gather->columns.dims.empty() ? gather->source_width : 0;
  }
  if (const auto* reduce = node.as<Reduce>()) return width == 1 ? reduce->source_width : 0;
  return width;
}

/// Whether each row of `spread` reads the results of `pool` in whole rows of its own group alone.
bool reads_own_group(const Program& program, const codegen::Fusion& pool,
                     const codegen::Fusion& spread) {
  const Relation& groups = *program.node(pool.anchor).relation();
  const auto pooled = [&](int step) {
    const auto result = std::ranges::find(pool.results, step, &codegen::Fusion::Result::step);
    return result != pool.results.end() ? &*result : nullptr;
  };
  std::set<std::pair<int, i64>> seen;
  std::vector<std::pair<int, i64>> pending;
  for (const auto& result : spread.results) pending.emplace_back(result.step, result.width);
  while (!pending.empty()) {
    const auto [step, width] = pending.back();
    pending.pop_back();
    if (pooled(step) != nullptr) return false;
    if (!std::ranges::binary_search(spread.computed, step) || !seen.emplace(step, width).second)
      continue;
    const Node& node = program.node(step);
    const auto* gather = node.as<Gather>();
    const codegen::Fusion::Result* source = pooled(program.steps[step].operands[0]);
    if (gather != nullptr && gather->rows && gather->rows->has_groups(groups) &&
        source != nullptr) {
      if (gather->width != width || gather->source_width != width || source->width != width ||
          !gather->columns.dims.empty() || width > codegen::Hook::kWidestCarried) {
        return false;
      }
      continue;
    }
    for (const int operand : program.steps[step].operands) {
      if (operand >= 0) pending.emplace_back(operand, width_beneath(node, width));
    }
  }
  return true;
}

}  // namespace

void join_pools(const Program& program, int most_steps, std::vector<codegen::Fusion>& fusions) {
  const std::vector<int> needs = count_needs(program, fusions);
  // The kernels that pool, by their first result.
  std::vector<codegen::Fusion*> pools(program.steps.size());
  for (codegen::Fusion& fusion : fusions) {
    if (fusion.anchor >= 0 && program.node(fusion.anchor).as<Reduce>() != nullptr)
      pools[fusion.results.front().step] = &fusion;
    if (fusion.anchor >= 0 || fusion.flat()) continue;
    const auto feeds_it_alone = [&](const codegen::Fusion::Result& result) {
      return needs[result.step] == 1 && std::ranges::binary_search(fusion.loaded, result.step);
    };
    for (const int step : fusion.loaded) {
      codegen::Fusion* pool = pools[step];
      if (pool == nullptr || !std::ranges::all_of(pool->results, feeds_it_alone) ||
          !reads_own_group(program, *pool, fusion)) {
        continue;
      }
      codegen::Fusion both = pool->followed_by(fusion);
      if (both.size() > most_steps) continue;
      both.pooled = std::exchange(pool->results, {});
      fusion = std::move(both);
      break;
    }
  }
  std::erase_if(fusions, [](const codegen::Fusion& fusion) { return fusion.results.empty(); });
}

}  // namespace espalier::detail::schedule

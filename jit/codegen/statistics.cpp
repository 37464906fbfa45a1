#include "codegen/statistics.hpp"

#include <algorithm>
#include <set>

#include "core/text.hpp"

namespace espalier::detail::codegen {

bool Statistics::has(int step) {
  if (const auto found = known_.find(step); found != known_.end()) return found->second;
  return known_[step] = can_measure(step);
}

std::string Statistics::name(int step) {
  const auto slot = std::ranges::find(wanted_, step) - wanted_.begin();
  if (slot == std::ssize(wanted_)) wanted_.push_back(step);
  return str('m', slot);
}

const Statistics::KeptRows* Statistics::keep(int step, i64 width, int reader) {
  // A cheaper op costs no more than a store and a load. The count bounds the stack, to 64 KB.
  constexpr int kLeastCost = 12, kMostKept = 2;
  for (const KeptRows& rows : kept_) {
    if (rows.step == step && rows.width == width) return rows.statistic < reader ? &rows : nullptr;
  }
  const Map* map = program_.node(step).as<Map>();
  if (map == nullptr || map->op->cost < kLeastCost || fusion_.loads(step) ||
      std::ssize(kept_) == kMostKept)
    return nullptr;
  for (const int statistic : fusion_.computed) {
    if (statistic <= step || statistic >= reader) continue;
    const Reduce* fold = program_.node(statistic).as<Reduce>();
    if (fold == nullptr || fold->source_width != width || !has(statistic) ||
        !leads_to(program_.steps[statistic].operands[0], step))
      continue;
    name(statistic);
    kept_.push_back({step, statistic, width, str('k', kept_.size())});
    return &kept_.back();
  }
  return nullptr;
}

bool Statistics::leads_to(int step, int below) const {
  // Operands have lower numbers than their readers, so each step is visited once.
  for (std::set<int> pending{step}; !pending.empty();) {
    const int last = pending.extract(std::prev(pending.end())).value();
    if (last <= below) return last == below;
    if (fusion_.loads(last) || program_.node(last).as<Map>() == nullptr) continue;
    for (const int operand : program_.steps[last].operands) pending.insert(operand);
  }
  return false;
}

bool Statistics::can_measure(int step) {
  // A batch of wider rows would leave L1, and a long row hides its reduction's latency.
  constexpr i64 kWidest = 512;
  const Node& node = program_.node(step);
  if (fusion_.loads(step) || node.dtype == int64) return false;
  const auto& operands = program_.steps[step].operands;
  if (const Reduce* fold = node.as<Reduce>()) {
    return !fold->rows && !fusion_.is_open(fold->source_width) && fold->source_width > 1 &&
           fold->source_width <= kWidest && is_cheap_to_repeat(operands[0]);
  }
  const auto is_scalar = [](int operand) { return operand < 0; };
  return node.as<Map>() != nullptr && !std::ranges::all_of(operands, is_scalar) &&
         std::ranges::all_of(operands, [&](int operand) { return operand < 0 || has(operand); });
}

// What lies below a statistic, unless it is kept, is computed again for the next one, and in the
// epilogue.
bool Statistics::is_cheap_to_repeat(int step) {
  constexpr int kMostSteps = 32, kMostCost = 40;
  std::vector<int> below{step};
  int cost = 0;
  for (std::size_t i = 0; i < below.size() && below.size() <= kMostSteps; ++i) {
    if (fusion_.loads(below[i]) || has(below[i])) continue;
    const Node& part = program_.node(below[i]);
    if (part.as<Reduce>() != nullptr) return false;
    if (const auto* map = part.as<Map>()) cost += map->op->cost;
    for (const int operand : program_.steps[below[i]].operands) {
      if (operand >= 0 && std::ranges::count(below, operand) == 0) below.push_back(operand);
    }
  }
  return below.size() <= kMostSteps && cost <= kMostCost;
}

}  // namespace espalier::detail::codegen

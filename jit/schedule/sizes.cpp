// Keeping kernels within their size.
#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "schedule/scheduler.hpp"

namespace espalier::detail::schedule {
namespace {

bool moves_elements(const Node& node) {
  const Gather* gather = node.as<Gather>();
  return node.relation() != nullptr || (gather != nullptr && !gather->columns.dims.empty());
}

}  // namespace

int Scheduler::own_size(int step) const {
  const Relation* rows = program_.node(step).relation();
  // A relation passes about three arguments, or four for each dim of an affine map.
  if (rows != nullptr) return std::max(2 + 4 * static_cast<int>(rows->affine.dims.size()), 3);
  // Each scalar is an argument, and before CUDA 12.1 a kernel has room for 512.
  const Map* map = program_.node(step).as<Map>();
  if (map == nullptr) return 1;
  const auto is_scalar = [](int operand) { return operand < 0; };
  const auto given = operands(step);
  return std::max(int(std::count_if(given.begin(), given.begin() + map->op->arity, is_scalar)), 1);
}

int Scheduler::growth(int step) const {
  int size = own_size(step);
  for (const int operand : operands(step)) {
    if (operand >= 0 && summary(operand).owner < 0) size += summary(operand).size;
  }
  return size;
}

int Scheduler::count(int step, std::unordered_set<int>& seen) const {
  if (step < 0 || !seen.insert(step).second) return 0;
  if (in_memory(step)) return 1;
  if (moves_elements(program_.node(step))) return own_size(step) + summary(operands(step)[0]).size;
  int size = own_size(step);
  for (const int operand : operands(step)) size += count(operand, seen);
  return size;
}

int Scheduler::size_of(int step) const {
  int bound = own_size(step);
  for (const int operand : operands(step)) bound += operand >= 0 ? summary(operand).size : 0;
  if (bound <= kMaxKernelSize) return bound;
  std::unordered_set<int> seen;
  return count(step, seen);
}

int Scheduler::waist_of(int step) const {
  // A value this small, such as a broadcast, may be computed on both sides of the waist.
  constexpr int kSlight = 8;
  int waist = -1;
  std::set<int, std::greater<>> pending{step};
  std::set<int> slight;
  for (int above = 0; !pending.empty() && (waist < 0 || above <= kMaxKernelSize / 2);) {
    const int at = pending.extract(pending.begin()).value();
    // What follows from an anchor is stored by that anchor's kernel, which repeats nothing.
    if (summary(at).owner >= 0) return -1;
    if (pending.empty() && at != step) waist = at;
    above += own_size(at);
    if (moves_elements(program_.node(at))) continue;
    for (const int operand : operands(at)) {
      if (summary(operand).size > kSlight) {
        pending.insert(operand);
      } else if (operand >= 0 && slight.insert(operand).second) {
        above += summary(operand).size;
      }
    }
  }
  return waist;
}

void Scheduler::limit_size(int step) {
  // An anchor's kernel may have a prologue and an epilogue of nearly the full size each. The margin
  // leaves room for the template's own arguments.
  constexpr int kMaxWithAnchor = 2 * kMaxKernelSize - 64;
  const auto too_large = [&] {
    for (const int operand : operands(step)) {
      const int owner = summary(operand).owner;
      if (owner >= 0 && kernels_[owner].size + growth(step) > kMaxWithAnchor) return true;
    }
    return size_of(step) > kMaxKernelSize;
  };
  if (!too_large()) return;
  const Reason reason{Why::does_not_fit,
                      str("the kernel has reached its size limit of ", kMaxKernelSize, " steps")};
  materialize(waist_of(step), reason);
  auto largest_first = operands(step);
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [&](int a, int b) { return summary(a).size > summary(b).size; });
  for (const int operand : largest_first) {
    if (!too_large()) return;
    materialize(operand, reason);
  }
}

int Scheduler::size_with(int kernel, int step) const {
  std::unordered_set<int> seen;
  int size = count(step, seen) + 1;
  for (const auto& result : kernels_[kernel].fusion.results) size += count(result.step, seen) + 1;
  return size;
}

}  // namespace espalier::detail::schedule

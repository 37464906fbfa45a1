// Keeping kernels within their size.
#include <algorithm>

#include "schedule/scheduler.hpp"

namespace espalier::detail {

int Scheduler::weight(int step) const {
  const Relation* rows = program_.node(step).relation();
  if (rows != nullptr) return 3 + 3 * static_cast<int>(rows->strided.digits.size());
  return 1;
}

int Scheduler::growth(int step) const {
  int size = weight(step);
  for (const int operand : operands(step)) {
    if (operand >= 0 && summary(operand).owner < 0) size += summary(operand).size;
  }
  return size;
}

int Scheduler::count(int step, std::unordered_set<int>& seen) const {
  if (step < 0 || !seen.insert(step).second) return 0;
  if (in_memory(step)) return 1;
  const Node& node = program_.node(step);
  const Gather* moves = node.as<Gather>();
  if (node.relation() != nullptr || (moves != nullptr && !moves->columns.digits.empty())) {
    return weight(step) + summary(operands(step)[0]).size;
  }
  int size = weight(step);
  for (const int operand : operands(step)) size += count(operand, seen);
  return size;
}

int Scheduler::size_of(int step) const {
  int bound = weight(step);
  for (const int operand : operands(step)) bound += operand >= 0 ? summary(operand).size : 0;
  if (bound <= kMaxKernelSize) return bound;
  std::unordered_set<int> seen;
  return count(step, seen);
}

void Scheduler::limit_size(int step) {
  const auto too_large = [&] {
    for (const int operand : operands(step)) {
      const int owner = summary(operand).owner;
      if (owner >= 0 && kernels_[owner].size + growth(step) > 2 * kMaxKernelSize - 64) return true;
    }
    return size_of(step) > kMaxKernelSize;
  };
  std::array<int, kMaxOperands> largest_first = operands(step);
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [&](int a, int b) { return summary(a).size > summary(b).size; });
  for (const int operand : largest_first) {
    if (!too_large()) return;
    cut(operand, "the kernel has reached its size limit");
  }
}

int Scheduler::size_with(int kernel, int step) const {
  std::unordered_set<int> seen;
  int size = count(step, seen) + 1;
  for (const auto& result : kernels_[kernel].fusion.results) size += count(result.step, seen) + 1;
  return size;
}

}  // namespace espalier::detail

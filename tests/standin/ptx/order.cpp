// Sorts the strongly connected components of the control flow graph topologically, then each
// component in the same way with its entry removed.
#include "ptx/order.hpp"

#include <algorithm>

namespace standin {
namespace {

/// Steps from `first` up to the next run's, with control entering only at the first.
struct Run {
  uint32_t first = 0, end = 0;
  std::vector<int> successors;
  int visit = 0;  ///< Order of discovery; 0 while unvisited.
};

std::vector<uint32_t> jump_targets(const Kernel& kernel, const Step& step) {
  if (step.flow == Flow::Branch) return {step.target};
  if (step.flow == Flow::Switch) return kernel.branch_tables[step.target];
  return {};
}

bool jumps(const Step& step) {
  return step.flow == Flow::Branch || step.flow == Flow::Switch || step.flow == Flow::Exit;
}

std::vector<Run> split_into_runs(const Kernel& kernel) {
  const std::vector<Step>& steps = kernel.steps;
  std::vector<bool> starts(steps.size() + 1);
  starts[0] = true;
  for (size_t at = 0; at < steps.size(); ++at) {
    if (jumps(steps[at])) starts[at + 1] = true;
    for (uint32_t target : jump_targets(kernel, steps[at])) starts[target] = true;
  }
  std::vector<Run> runs;
  std::vector<int> run_of(steps.size());
  for (uint32_t at = 0; at < steps.size(); ++at) {
    if (starts[at]) runs.push_back({.first = at});
    runs.back().end = at + 1;
    run_of[at] = static_cast<int>(runs.size()) - 1;
  }
  for (Run& run : runs) {
    const Step& last = steps[run.end - 1];
    for (uint32_t target : jump_targets(kernel, last)) run.successors.push_back(run_of[target]);
    if (!jumps(last) || last.guarded) run.successors.push_back(run_of[run.end]);
  }
  return runs;
}

/// Tarjan's search, which finishes components last first, so ranks are handed out downwards.
class Ranker {
 public:
  explicit Ranker(Kernel& kernel)
      : steps_(kernel.steps), runs_(split_into_runs(kernel)), next_rank_(steps_.size()) {}

  /// The earliest discovery that can be reached from `node` among the runs not yet ranked.
  int search(int node) {
    stack_.push_back(node);
    const int own = runs_[node].visit = ++visits_;
    int earliest = own;
    for (int next : runs_[node].successors) {
      earliest = std::min(earliest, runs_[next].visit != 0 ? runs_[next].visit : search(next));
    }
    if (earliest == own) rank_component(node);
    return earliest;
  }

 private:
  static constexpr int kDone = INT32_MAX;

  void rank_component(int entry) {
    for (; stack_.back() != entry; stack_.pop_back()) runs_[stack_.back()].visit = 0;
    stack_.pop_back();
    Run& run = runs_[entry];
    run.visit = kDone;
    for (int next : run.successors) {
      if (runs_[next].visit == 0) search(next);
    }
    for (uint32_t at = run.end; at-- > run.first;) steps_[at].rank = --next_rank_;
  }

  std::vector<Step>& steps_;
  std::vector<Run> runs_;
  std::vector<int> stack_;
  int visits_ = 0;
  uint32_t next_rank_;
};

}  // namespace

void rank_steps(Kernel& kernel) { Ranker(kernel).search(0); }

}  // namespace standin

// One pass over the steps. Each anchor node opens a kernel, and the steps that follow from it
// row by row join that kernel, small linear layers among them. It closes when something needs one
// of its values from memory.
// An open kernel has no dependants, so whatever joins it, the closing order is a running order.
// Reductions over the same rows share a kernel. Their results are small, so that kernel takes more
// steps even once it is closed, if they need nothing that runs after it.
#pragma once

#include <map>
#include <string>
#include <unordered_set>
#include <utility>

#include "schedule/schedule.hpp"

namespace espalier::detail::schedule {

class Scheduler {
 public:
  Scheduler(const Program& program, const codegen::Target& target);
  std::vector<codegen::Fusion> run();

 private:
  /// Bounds a kernel's compilation time, and keeps its arguments within CUDA's 4 KB.
  static constexpr int kMaxKernelSize = 256;
  /// A prologue above this cost is cheaper to store than to repeat.
  static constexpr int kMaxPrologueCost = 8;

  /// How strongly a step prefers its width.
  enum class Claim : std::uint8_t { none, weak, strong };

  /// What is known of a step together with all that would be fused into it.
  struct Summary {
    /// The kernel whose anchor node it follows from, or -1.
    int owner = -1;
    i64 width = 0;
    Claim claim = Claim::none;
    /// Upper bounds: shared steps count once for each use.
    int size = 1, cost = 0;
    /// Whether it reduces within a row.
    bool reduces = false;
    /// The place in the running order of the last kernel whose results it reads, or -1.
    int after = -1;

    bool is_costly() const { return reduces || cost > kMaxPrologueCost; }
  };

  struct Kernel {
    codegen::Fusion fusion;
    int size = 0;
    i64 chained_weights = 0;
    /// Its place in the running order, once it is closed.
    int place = -1;

    bool closed() const { return place >= 0; }
  };

  // In schedule.cpp.
  const std::array<int, kMaxOperands>& operands(int step) const;
  bool in_memory(int step) const;
  Summary summary(int step) const;
  int open_kernel();
  void close(int kernel);
  void write(int step, int kernel, i64 width, std::string reason);
  /// Makes a step available in memory from here on.
  void cut(int step, std::string reason);
  /// Outputs with anchor nodes go to those kernels; the others join a peer's if they can.
  void place_outputs();
  /// Results that do not care about rows take their outputs' widths, unless all can stay flat.
  void settle_widths(std::vector<codegen::Fusion::Result>& results) const;
  /// Lists what a kernel computes: all that its results need and no earlier kernel has stored.
  codegen::Fusion finish(int kernel);

  // In place.cpp.
  /// Cuts a step that cannot be computed in rows of another width than its own.
  void view_as(int step, i64 width);
  /// Cuts a step, unless it is quickly found from a anchor node's value that a later step reads
  /// too. That value will be stored in any case, so it is cut instead.
  void cut_beneath(int step, std::string reason);
  /// Cuts a step of which another reads other rows.
  void read_across(int step, int reader);
  /// Cuts a step of which another reads other columns, if no block holds its whole row.
  void read_along(int step);
  /// Cuts a step that reduces within its rows, if `fold` and a later step would both repeat that.
  void read_again(int step, int fold);
  bool is_split(int kernel) const;
  int after(int step) const;
  /// Cuts an operand whose kernel is closed to `step`.
  void cut_if_closed(int operand, int step);
  /// A kernel that reduces the same rows as `step`, and can take it; or -1.
  int sibling_of(int step, const Reduce& node) const;
  void place(int step);
  static Summary place(int, const Input&);
  Summary place(int step, const Map& node);
  Summary place(int step, const Gather& node);
  Summary place(int step, const Reduce& node);
  /// Makes a linear layer a further stage of the product that its source follows from, if it can.
  bool follow(int step, const GatherGemm& node);
  /// Makes a linear layer the anchor node of the kernel that folds its source, if it can. The fold
  /// is then its prologue.
  bool take_over(int step, const GatherGemm& node);
  Summary place(int step, const GatherGemm& node);
  Summary place(int step, const Attend& node);
  Summary place(int step, const WeightGrad& node);
  Summary open_anchor(int step, i64 width);

  // In sizes.cpp.
  /// A step's own share of a kernel: its code, its scalars and its relation's arguments.
  int weight(int step) const;
  /// What a step adds to the kernel that owns it.
  int growth(int step) const;
  /// Counts a step and all that is fused into it, shared steps once. The source of a step that
  /// moves elements is computed anew for that reader, so it shares nothing.
  int count(int step, std::unordered_set<int>& seen) const;
  /// The cheap upper bound, unless that is over the limit.
  int size_of(int step) const;
  /// A step, about halfway down what is fused into `step`, that alone reads all beneath it; or -1.
  /// After a cut there nothing is computed twice, and a derivative has little to compute again.
  int waist_of(int step) const;
  void limit_size(int step);
  int size_with(int kernel, int step) const;

  const Program& program_;
  const codegen::Target& target_;
  std::vector<Summary> summaries_;
  /// The kernel that stores each step, or -1.
  std::vector<int> home_;
  std::vector<int> last_reader_;
  /// The first output that each step is, or null.
  std::vector<const Output*> output_of_;
  /// The step that the pass has reached.
  int current_ = 0;
  std::vector<Kernel> kernels_;
  std::vector<int> order_;
  std::unordered_set<int> finished_;
  /// The latest kernel that reduces over each relation, at each width.
  std::map<std::pair<int, i64>, int> reducers_;
};

}  // namespace espalier::detail::schedule

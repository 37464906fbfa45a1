// The scheduler decides which values go to memory, and so where one kernel ends and the next
// begins.
//
// It has one rule: a value is computed inside its consumer, unless the consumer's kernel template
// cannot reach it there, or storing it is cheaper. `Scheduler::read`, in rule.cpp, applies the rule
// to one operand, and so a value is materialised for one of four reasons:
//
//   reads_other_rows  It follows from an anchor, and the consumer needs rows of other blocks.
//   does_not_fit      The kernel would need a second anchor, a wider row or too much code.
//   cheaper_to_store  (reads − 1) × its cost exceeds the cost of one store and `reads` loads.
//   must_be_stored    The template reads it only from memory, or its kernel has already run.
//
// The scheduler knows no kernel and no target. It asks the templates (kernel_template.hpp) which
// steps are *anchors*, such as a GEMM, and how those read their operands.
//
// It visits the steps once, operands first. An anchor opens a kernel, and the steps that follow
// from it row by row are *owned* by that kernel, as its epilogue. Any other step belongs to no
// kernel: each consumer computes it anew, so it can be a prologue of several. Materialising a value
// closes the kernel that writes it. Nothing depends on an open kernel, so the order in which
// kernels close is an order in which they can run.
//
// `read` judges each operand by itself. What depends on several is decided where they meet, under
// the same four reasons: two anchors in place.cpp, and a kernel's size in sizes.cpp.
//
// Afterwards `try_chain`, in chain.cpp, offers each producer and consumer to the templates, which
// may run the two as one kernel.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_set>

#include "schedule/schedule.hpp"

namespace espalier::detail::schedule {

class Scheduler {
 public:
  Scheduler(const Program& program, const Target& target, std::vector<i64> open = {});
  std::vector<Fusion> run();

 private:
  using Why = Reason::Kind;

  /// How firmly a value is tied to the width of its rows. An elementwise op on loaded values has
  /// `none`. A broadcast or a slice is `weak`: it has a width, but can be computed in rows of
  /// another. What follows from an anchor or from a row's reduction is `strong`, and cannot.
  enum class Claim : std::uint8_t { none, weak, strong };

  /// What is known of a step, together with all that would be fused into it.
  struct Summary {
    /// The kernel from whose anchor it follows, or -1.
    int owner = -1;
    /// The width of its rows, or 0 if it has none in particular.
    i64 width = 0;
    Claim claim = Claim::none;
    /// Upper bounds on its code and on its cost per element: a shared step counts for each use.
    int size = 1;
    double cost = 0;
    /// Whether it reduces within a row.
    bool reduces = false;
    /// The place in the running order of the last kernel whose results it reads, or -1.
    int after = -1;
  };

  /// What a template says of a step that it takes as its anchor.
  struct Anchor {
    const KernelTemplate* family;
    std::vector<OperandUse> operands;
    ResultUse result;
  };

  /// What later anchors will ask of a value. An anchor that reads each element only once is not
  /// counted: computing the value there is cheap beside the anchor's own work.
  struct Demand {
    i64 reads = 0;
    const char* must_be_stored = nullptr;
  };

  struct Kernel {
    Fusion fusion;
    ResultUse anchor;
    int size = 0, siblings = 0;
    /// Its place in the running order, once it is closed.
    int place = -1;

    bool closed() const { return place >= 0; }
  };

  // In schedule.cpp: the kernels and their results.
  void find_anchors();
  const auto& operands(int step) const { return program_.steps[step].operands; }
  bool in_memory(int step) const;
  Summary summary(int step) const;
  int open_kernel();
  void close(int kernel);
  void write(int step, int kernel, i64 width, Reason reason);
  /// Makes a step available in memory from here on.
  void materialize(int step, Reason reason);
  /// An output that follows from an anchor goes to that kernel. The others join a peer's if they
  /// can.
  void place_outputs();
  /// Results that do not care about rows take their outputs' widths. If none of a kernel's results
  /// cares, it stays *flat*: one loop over elements, which serves every width.
  void settle_widths(std::vector<Fusion::Result>& results) const;

  // In rule.cpp: whether a consumer can compute an operand.
  /// Materialises `step` if the rule says so.
  void read(int step, int consumer, const OperandUse& use);
  std::optional<Reason> out_of_reach(int step, int consumer, const OperandUse& use) const;
  std::optional<Reason> too_costly(int step, int consumer, const OperandUse& use) const;
  /// The name of the op that a step is part of. Only an op's last step has its label.
  std::string_view op_of(int step) const;
  Demand later_demand(int step, int consumer) const;
  /// Materialises a step that cannot be computed in rows of another width than its own.
  void view_as(int step, i64 width);
  void materialize_beneath(int step, const Reason& reason);
  /// Materialises an operand whose kernel is closed to `step`.
  void leave_closed_kernel(int operand, int step);

  // In place.cpp: what each kind of step adds to its operands' summaries.
  void place(int step);
  Summary place_anchor(int step, const Anchor& anchor);
  Summary place_map(int step, const Map& node);
  Summary place_gather(int step, const Gather& node);
  Summary place_row_reduction(int step, const Reduce& node);
  int after(int step) const;

  // In sizes.cpp: keeping kernels within `kMaxKernelSize`.
  /// The units of `kMaxKernelSize` that a step itself takes, for its code, its scalars and its
  /// relation's arguments.
  int own_size(int step) const;
  /// What a step adds to the kernel that owns it.
  int growth(int step) const;
  /// Counts a step and all that is fused into it, shared steps once. The source of a step that
  /// moves elements is computed anew for that reader, so it shares nothing.
  int count(int step, std::unordered_set<int>& seen) const;
  /// The cheap upper bound, unless that is over the limit.
  int size_of(int step) const;
  /// A step, about halfway down what is fused into `step`, that alone reads all beneath it; or -1.
  /// If it is stored, nothing is computed twice, and a derivative has little to compute again.
  int waist_of(int step) const;
  void limit_size(int step);
  int size_with(int kernel, int step) const;

  const Program& program_;
  const Target& target_;
  std::vector<i64> open_;
  std::map<int, Anchor> anchors_;
  /// From each step to the anchors that have it as an operand, with how they read it.
  std::multimap<int, std::pair<int, OperandUse>> anchor_reads_;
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
  /// Siblings are anchors that share a kernel, as a sum and a maximum over the same rows do. This
  /// has the latest kernel that can take more, for each template, relation and width.
  std::map<std::tuple<const KernelTemplate*, int, i64>, int> siblings_;
};

}  // namespace espalier::detail::schedule

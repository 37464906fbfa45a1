// The interface of a family of kernels on one target, such as the GEMM on a GPU.
//
// A template has two halves. Its device source, under jit/kernels, has the loops and the threads,
// and calls hooks such as `Statement::prologue` for whatever is fused into it. Its host half is a
// `KernelTemplate`, which answers two kinds of question:
//
//   The scheduler asks what can be fused:    matches, operand, result, chain
//   The runtime asks for the kernel itself:  tilings, write
//
// The answers may depend on the target and on what is in the program's key, such as widths and
// dtypes. They may not depend on row counts, because one plan serves every input size.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codegen/context.hpp"
#include "codegen/format.hpp"
#include "templates/launch.hpp"
#include "templates/row_class.hpp"
#include "templates/target.hpp"

namespace espalier::detail::templates {

using namespace codegen;

/// The kernel that a template is asked about. While the scheduler is still growing the fusion, only
/// its anchor is set.
struct KernelSpec {
  const Program& program;
  const Fusion& fusion;
  const Target& target;

  /// The anchor, if there is one of this kind; otherwise null.
  template <class Kind>
  const Kind* anchor() const {
    return fusion.anchor >= 0 ? program.node(fusion.anchor).as<Kind>() : nullptr;
  }
  /// The step of the anchor's operand.
  int operand(int index) const { return program.steps[fusion.anchor].operands[index]; }
};

inline constexpr i64 kAnyWidth = std::numeric_limits<i64>::max();

/// How a kernel reads one operand of its anchor.
struct OperandUse {
  /// The width of the rows in which it reads the operand, or 0 if it has no rows.
  i64 width = 0;
  /// Whether a row of the result reads rows of the operand other than its own.
  bool other_rows = false;
  /// The widest row that the prologue holds on chip, and so can reduce. Wider rows pass through it
  /// in pieces.
  i64 widest_row = kAnyWidth;
  /// Whether one thread computes the prologue for many rows in turn, so that reducing them there is
  /// slower than storing the result.
  bool is_serial = false;
  /// How often the prologue computes each element.
  i64 reads = 1;
  /// What each of those reads costs, besides the prologue's own ops, if there is a prologue.
  double overhead = 0;
  /// If the operand can have no prologue at all, the reason.
  const char* must_be_stored = nullptr;
};

/// How a kernel holds the result of its anchor.
struct ResultUse {
  i64 width = 0;
  /// The widest row that one block holds whole, so that its epilogue can reduce or permute it. The
  /// epilogue of a wider row sees only single elements.
  i64 widest_row = kAnyWidth;
  /// Whether the kernel can have several such anchors, if they have one relation and one width.
  bool has_siblings = false;
  /// If the result can have no epilogue at all, the reason.
  const char* must_be_stored = nullptr;
};

/// Two kernels, of which the consumer loads something that the producer stores.
struct Chain {
  KernelSpec producer, consumer;
  /// The steps and results of both, with the producer's anchor. What only the consumer needs is no
  /// longer among the results.
  const Fusion& both;
  /// Whether nothing but the consumer needs any result of the producer.
  bool exclusive;
};

struct Chained {
  /// Absent if the template cannot run both kernels as one.
  std::optional<Fusion> fusion;
  /// The reason, if the two are of the right kinds but too large.
  std::string refusal = {};
};

struct Tiling {
  LaunchShape shape;
  /// The device template's arguments after the first, which is the generated `Statement`.
  std::string parameters;
  /// The layout of the anchor's weight, if it has one.
  Packing packing = {};
  SplitLimit split = {};
  /// Estimates of the time, relative to the kernel's other tilings.
  PerRowClass<double> costs = {};
};

/// The generated part of a kernel.
struct KernelText {
  /// The device template, and the file under jit/kernels that defines it.
  std::string template_name, file;
  /// The body of `struct Statement`: constants and hooks.
  std::string members;
  /// Definitions that precede `Statement`, and those that precede `Args` too.
  std::string preamble = {}, types = {};
  /// See `KernelSource`.
  bool architecture_specific = false;
};

class KernelTemplate {
 public:
  virtual ~KernelTemplate() = default;

  /// Whether it runs this kernel. Any step that some template matches as an anchor becomes one.
  virtual bool matches(const KernelSpec& spec) const = 0;
  virtual OperandUse operand(const KernelSpec& spec, int index) const = 0;
  virtual ResultUse result(const KernelSpec& spec) const = 0;
  /// Offers to run two kernels as one. It must then match the fusion that it returns.
  virtual Chained chain(const Chain&) const { return {}; }
  /// What `explain` should say of this kernel, such as why it is slow; or nothing.
  virtual std::string remark(const KernelSpec&) const { return {}; }
  /// Whether this kernel can take the fusion's open extents as arguments. If not, they are compiled
  /// in.
  virtual bool takes_open_extents(const KernelSpec&) const { return false; }
  /// Whether several calls of its kernels can share a launch. See runtime/batch.hpp.
  virtual bool batches() const { return false; }

  /// At least one. It may adjust how `code` divides rows among threads.
  virtual std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext& code) const = 0;
  /// Writes the hooks, which declares their arguments in `code`.
  virtual KernelText write(const KernelSpec& spec, const Tiling& tiling,
                           KernelContext& code) const = 0;
};

/// All the templates of a target. The first that matches a kernel runs it.
std::span<const KernelTemplate* const> templates_for(const Target& target);
/// The one that runs this kernel, or null.
const KernelTemplate* find_template(const KernelSpec& spec);
/// Puts a template ahead of the built-in ones, for the CPU or for CUDA. It must live as long as the
/// process, and be added before any thread plans a statement.
void add_template(const KernelTemplate& added, bool cuda);

/// The style that the target's device sources are written for.
Style style_of(const Target& target);

}  // namespace espalier::detail::templates

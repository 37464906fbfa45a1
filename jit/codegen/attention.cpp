#include "codegen/attention.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

#include "codegen/attention_tiling.hpp"
#include "codegen/product_tiling.hpp"
#include "kernels/sequences.hpp"

namespace espalier::detail::codegen {
namespace {

using Part = Binding::Part;

/// One of the node's operands, as the skeleton wants it.
struct HeadOperand {
  std::string_view name;
  int step;
  i64 heads, width;
  DType dtype;
  bool streamed;
  /// The width of the rows that its prologue passes over.
  i64 reach = width;
};

std::string sequences_of(KernelContext& kernel) {
  std::vector<std::string> words(kernels::SequenceWords::kCount);
  for (int index = 0; index < std::ssize(words); ++index) {
    words[index] = kernel.arguments.use({kernel.fusion.anchor, Part::sequences, index});
  }
  return str("  ES_FN static Sequences sequences(const Args& a) {\n",
             "    return bit_cast<Sequences>(SequenceWords{{", join(words), "}});\n  }\n");
}

/// Tensor cores take operands that all have one half type. Gradients are float32 whatever they
/// take.
DType multiplied_in(const KernelContext& kernel, const Attend& node) {
  const Node& anchor = kernel.program.node(kernel.fusion.anchor);
  return tensor_core_type(
      kernel.target, (node.pass == Attend::Pass::forward ? anchor : *anchor.operands[0]).dtype);
}

/// The threads of a warp that share one head of one row. They are few, so that a warp waits for
/// several rows at once.
i64 thread_group_for(const KernelContext& kernel, i64 width) {
  const i64 runs = ceil_pow2(width / kernel.lanes(width));
  return std::min(runs, std::clamp<i64>(runs / 4, 8, 32));
}

std::optional<Followed> through_view(Indexer& indexer, int step, const Gather& view,
                                     const Index& index) {
  const std::optional<Index> here = indexer.reframe(index, view.width);
  return here ? indexer.follow(step, *here) : std::nullopt;
}

/// The body of a function that finds 16 bytes of an operand in memory, where it is stored as it is
/// multiplied, or is a view of something that is. A row is all the heads.
std::optional<std::string> locator(KernelContext& kernel, const HeadOperand& wanted) {
  int step = wanted.step;
  const int lanes = int(16 / size_of(wanted.dtype));
  if (wanted.width % lanes != 0 || kernel.program.node(step).dtype != wanted.dtype)
    return std::nullopt;
  Code code("alone");
  Indexer indexer(kernel.program, kernel.target, code, kernel.arguments);
  Index index{.row = {"r"}, .width = wanted.heads * wanted.width, .column = {"c"}, .lanes = lanes};
  for (; !std::ranges::binary_search(kernel.fusion.loaded, step);
       step = kernel.program.steps[step].operands[0]) {
    const Gather* view = kernel.program.node(step).as<Gather>();
    const auto source = view ? through_view(indexer, step, *view, index) : std::nullopt;
    if (!source || source->present || source->index.lanes == 0) return std::nullopt;
    index = source->index;
  }
  Code::say(code.root(), str("from = ", kernel.arguments.use({step, Part::input}), " + ",
                             indexer.row_start(index), " + ", index.column, ".at;"));
  return code.text(4);
}

/// Writes a function that asks the CPU's cache for what an operand reads at some of its columns.
class Prefetcher {
 public:
  explicit Prefetcher(KernelContext& kernel)
      : kernel_(kernel), indexer_(kernel.program, kernel.target, code_, kernel.arguments) {}

  std::string text(const HeadOperand& wanted) {
    visit(wanted.step,
          {.row = {"r"}, .width = wanted.width, .column = {"c"}, .lanes = kernel_.target.lanes});
    return code_.text(4);
  }

 private:
  void visit(int step, const Index& index) {
    if (step < 0 || index.lanes == 0 || index.row.text == "0" ||
        !seen_.insert(index_key(step, index)).second)
      return;
    const Node& node = kernel_.program.node(step);
    const auto& operands = kernel_.program.steps[step].operands;
    if (std::ranges::binary_search(kernel_.fusion.loaded, step)) {
      const Var guard = indexer_.both(index.row_guard, index.column_guard);
      Code::say(code_.root(), str(guard ? str("if (", guard, ") ") : "", "__builtin_prefetch(",
                                  kernel_.arguments.use({step, Part::input}), " + ",
                                  indexer_.row_start(index), " + ", index.column, ".at, 0, 2);"));
    } else if (node.as<Map>() != nullptr) {
      for (const int operand : operands) visit(operand, index);
    } else if (const Gather* view = node.as<Gather>(); view != nullptr && !view->uniform) {
      if (const auto source = through_view(indexer_, step, *view, index))
        visit(operands[0], source->index);
    }
  }

  KernelContext& kernel_;
  Code code_{"alone"};
  Indexer indexer_;
  std::set<std::string> seen_;
};

/// The struct through which the skeleton reads an operand: its prologue, for a row that is one
/// head, or on a GPU its place in memory if it has one.
std::string operand(KernelContext& kernel, const HeadOperand& wanted) {
  const bool cuda = kernel.target.cuda;
  const std::optional<std::string> place = cuda ? locator(kernel, wanted) : std::nullopt;
  std::string members = cuda ? flag("kDirect", place.has_value()) : "";
  if (place) {
    members +=
        member("class Run", "locate(const Args& a, i64 r, Run c, const void*& from)", *place);
  } else {
    if (cuda) members += constant("kGroupSize", thread_group_for(kernel, wanted.reach));
    Hook prologue(kernel, Hook::Extent::row);
    prologue.stage(wanted.step, wanted.width);
    members +=
        member("class Row, class Sink",
               "prologue(const Args& a, i64 r, const Row& row, Sink staged)", prologue.text());
  }
  if (!cuda && wanted.streamed) {
    members +=
        constant("kColumns", wanted.width) +
        member("class Run", "expect(const Args& a, i64 r, Run c)", Prefetcher(kernel).text(wanted));
  }
  return str("struct ", wanted.name, "Operand {\n", members, "};\n\n");
}

std::array<HeadOperand, 3> wanted_operands(const KernelContext& kernel, const Attend& node) {
  const auto& steps = kernel.program.steps[kernel.fusion.anchor].operands;
  const auto widths = node.operand_widths();
  const auto wanted = [&](int i, std::string_view name) {
    return HeadOperand{name,
                       steps[i],
                       node.heads,
                       widths[i],
                       multiplied_in(kernel, node),
                       i == 1 || (i == 2 && node.pass != Attend::Pass::queries)};
  };
  if (node.pass == Attend::Pass::forward)
    return {wanted(0, "Queries"), wanted(1, "Keys"), wanted(2, "Values")};
  HeadOperand statistics = wanted(2, "Statistics");
  statistics.dtype = float32;
  if (node.pass == Attend::Pass::queries) statistics.reach = node.width;
  return {wanted(0, "Own"), wanted(1, "Other"), statistics};
}

Parts attention_skeleton(KernelContext& kernel, const Attend& node,
                         const std::array<HeadOperand, 3>& operands) {
  const Target& target = kernel.target;
  if (!target.cuda) return {"Attention", "attention", tile_cpu_attention(target, node)};
  const DType dtype = multiplied_in(kernel, node);
  if (node.pass != Attend::Pass::forward) {
    return {"AttentionGradients", "attention_gradients",
            tile_cuda_attention_gradients(target, node, dtype)};
  }
  const bool copied = locator(kernel, operands[1]) && locator(kernel, operands[2]);
  return {"Attention", "attention", tile_cuda_attention(target, node, dtype, copied)};
}

}  // namespace

Parts attention_parts(KernelContext& kernel, const Attend& node) {
  const bool cuda = kernel.target.cuda;
  const std::array<HeadOperand, 3> operands = wanted_operands(kernel, node);
  Parts parts = attention_skeleton(kernel, node, operands);
  if (cuda) parts.tiling.blocking.ragged = kernel.fusion.anchor;

  for (const HeadOperand& wanted : operands) {
    parts.preamble += operand(kernel, wanted);
    parts.members += str("  using ", wanted.name, " = ", wanted.name, "Operand;\n");
  }
  const char* sight = !node.causal ? "all" : node.pass == Attend::Pass::keys ? "from" : "up_to";
  parts.members +=
      str(constant("kHeads", node.heads), constant("kHeadDim", node.head_dim),
          constant("kWidth", node.width), constant("kSplit", node.split()),
          constant("kPacked", node.packed_width()), constant("kResult", node.result_width()),
          constant("kScratchBytes", i64(parts.tiling.blocking.scratch_bytes)),
          cuda ? constant("kGroupSize", thread_group_for(kernel, node.pass == Attend::Pass::forward
                                                                     ? node.width
                                                                     : node.head_dim))
               : "",
          "  static constexpr Sight kSight = Sight::", sight, ";\n",
          flag("kListed", node.windowed()), sequences_of(kernel));
  parts.members += member("class Row, class Accumulators",
                          "epilogue(const Args& a, i64 r, const Row& row, Accumulators acc)",
                          results_of(kernel, Hook::Extent::row));
  return parts;
}

u64 sequences_argument(const Attend& node, int index) {
  const auto side = [](const RowRanges& runs) {
    return kernels::Side{data_of<int>(runs.offsets), data_of<int>(runs.members), runs.length};
  };
  const int* partners = data_of<int>(node.partners);
  if (partners != nullptr && node.pass == Attend::Pass::keys) partners += node.queries.count;
  const kernels::Sequences sequences{side(node.own()), side(node.other()), partners,
                                     node.own().count, node.scale * std::numbers::log2e};
  return std::bit_cast<kernels::SequenceWords>(sequences).words[index];
}

}  // namespace espalier::detail::codegen

#include "emit/attention.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

#include "emit/attention_tiling.hpp"
#include "emit/product_tiling.hpp"
#include "kernels/sequences.hpp"

namespace espalier::detail {
namespace {

using Part = Binding::Part;

std::string sequences_of(KernelContext& kernel) {
  std::vector<std::string> words(kernels::SequenceWords::kCount);
  for (int index = 0; index < std::ssize(words); ++index) {
    words[index] = kernel.arguments.use({kernel.fusion.heavy, Part::sequences, index});
  }
  return str("  ES_FN static Sequences sequences(const Args& a) {\n",
             "    return bit_cast<Sequences>(SequenceWords{{", join(words), "}});\n  }\n");
}

/// Tensor cores take operands that all have one half type.
DType multiplied_in(const KernelContext& kernel) {
  return tensor_core_type(kernel.target, kernel.program.node(kernel.fusion.heavy).dtype);
}

/// The threads of a warp that share one head of one row. They are few, so that a warp waits for
/// several rows at once.
i64 team_for(const KernelContext& kernel, i64 width) {
  const i64 runs = ceil_pow2(width / kernel.lanes(width));
  return std::min(runs, std::clamp<i64>(runs / 4, 8, 32));
}

/// The body of a function that finds 16 bytes of an operand in memory, where it is stored as it is
/// multiplied, or is a view of something that is. A row is all the heads.
std::optional<std::string> locator(KernelContext& kernel, int step, i64 heads, i64 width) {
  const DType dtype = multiplied_in(kernel);
  const int lanes = int(16 / size_of(dtype));
  if (width % lanes != 0 || kernel.program.node(step).dtype != dtype) return std::nullopt;
  Code code("alone");
  Indexer indexer(kernel.program, kernel.target, code, kernel.arguments);
  Site site{.row = {"r"}, .width = heads * width, .column = {"c"}, .lanes = lanes};
  for (; !std::ranges::binary_search(kernel.fusion.loaded, step);
       step = kernel.program.steps[step].operands[0]) {
    const Gather* view = kernel.program.node(step).as<Gather>();
    const std::optional<Site> here = view ? indexer.reframe(site, view->width) : std::nullopt;
    const std::optional<Followed> source = here ? indexer.follow(step, *here) : std::nullopt;
    if (!source || source->present || source->site.lanes == 0) return std::nullopt;
    site = source->site;
  }
  Code::say(code.root(), str("from = ", kernel.arguments.use({step, Part::input}), " + ",
                             indexer.row_start(site), " + ", site.column, ".at;"));
  return code.text(4);
}

/// The struct through which the skeleton reads an operand: its prologue, for a row that is one
/// head, or on a GPU its place in memory if it has one.
std::string operand(KernelContext& kernel, std::string_view name, int step, i64 heads, i64 width) {
  const bool cuda = kernel.target.cuda;
  const std::optional<std::string> place =
      cuda ? locator(kernel, step, heads, width) : std::nullopt;
  std::string members = cuda ? flag("kDirect", place.has_value()) : "";
  if (place) {
    members +=
        member("class Run", "locate(const Args& a, i64 r, Run c, const void*& from)", *place);
  } else {
    if (cuda) members += constant("kTeam", team_for(kernel, width));
    Hook prologue(kernel, Hook::Extent::row);
    prologue.stage(step, width);
    members += member("class Row, class Sink",
                      "start(const Args& a, i64 r, const Row& row, Sink staged)", prologue.text());
  }
  return str("struct ", name, " {\n", members, "};\n\n");
}

}  // namespace

Parts attention_parts(KernelContext& kernel, const Attend& node) {
  const int step = kernel.fusion.heavy;
  const auto [q, k, v] = kernel.program.steps[step].operands;
  const bool cuda = kernel.target.cuda;
  const bool copied = cuda && locator(kernel, k, node.heads, node.depth) &&
                      locator(kernel, v, node.heads, node.width);
  Parts parts{"Attention", "attention",
              cuda ? tile_cuda_attention(kernel.target, node, multiplied_in(kernel), copied)
                   : tile_cpu_attention(kernel.target, node)};
  if (cuda) parts.tiling.blocking.ragged = step;

  parts.preamble += operand(kernel, "Queries", q, node.heads, node.depth);
  parts.preamble += operand(kernel, "Keys", k, node.heads, node.depth);
  parts.preamble += operand(kernel, "Values", v, node.heads, node.width);
  parts.members =
      str("  using Q = Queries;\n  using K = Keys;\n  using V = Values;\n",
          constant("kHeads", node.heads), constant("kDepth", node.depth),
          constant("kWidth", node.width),
          constant("kScratchBytes", i64(parts.tiling.blocking.scratch_bytes)),
          cuda ? constant("kTeam", team_for(kernel, node.width)) : "", flag("kCausal", node.causal),
          flag("kListed", node.windowed()), sequences_of(kernel));
  parts.members +=
      member("class Row, class Sums", "finish(const Args& a, i64 r, const Row& row, Sums sums)",
             results_of(kernel, Hook::Extent::row));
  return parts;
}

u64 sequences_argument(const Attend& node, int index) {
  const auto side = [](const Runs& runs) {
    return kernels::Side{data_of<int>(runs.offsets), data_of<int>(runs.members), runs.length};
  };
  const int* partners = data_of<int>(node.partners);
  if (partners != nullptr && node.pass == Attend::Pass::keys) partners += node.queries.count;
  const kernels::Sequences sequences{side(node.own()), side(node.other()), partners,
                                     node.own().count, node.scale * std::numbers::log2e};
  return std::bit_cast<kernels::SequenceWords>(sequences).words[index];
}

}  // namespace espalier::detail

#include "templates/reach.hpp"

#include <set>
#include <tuple>

#include "codegen/hook.hpp"

namespace espalier::detail::templates {
namespace {

/// A step, as one row of the consumer reads it.
struct RowRead {
  int step;
  /// The width in which the step's own row is read, or 0 if other rows are read.
  i64 width;
  bool in_prologue = false;
  /// Whether the columns have been sliced or permuted on the way.
  bool rearranged = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 of an ordering for a pointer.
  auto operator<=>(const RowRead&) const = default;
};

/// The read of `node`'s operand that follows from the read of `node`. Its `step` is left to set.
RowRead read_beneath(const Node& node, int operand, RowRead read) {
  const auto at_width = [&](bool own_row, i64 width) {
    read.width = own_row && read.width > 0 ? width : 0;
    return read;
  };
  if (node.as<Map>() != nullptr) return read;
  if (const auto* gather = node.as<Gather>()) {
    read.rearranged |= !gather->columns.dims.empty();
    if (gather->swaps_pairs() && read.width % 2 == 0) return read;
    return at_width(!gather->rows && gather->width == read.width, gather->source_width);
  }
  if (const auto* reduce = node.as<Reduce>())
    return at_width(!reduce->rows && read.width == 1, reduce->source_width);
  const auto* gemm = node.as<GatherGemm>();
  if (gemm == nullptr) return at_width(false, 0);
  read.in_prologue = true;
  return at_width(operand == 0 && gemm->dense() && gemm->width == read.width, gemm->source_width);
}

/// Whether `node` hands each row the whole of its own group's row of `pooled`.
bool spreads_group(const Chain& chain, const Node& node, const RowRead& read,
                   const Fusion::Result& pooled) {
  const Reduce* pool = chain.producer.anchor<Reduce>();
  const Gather* gather = node.as<Gather>();
  return pool != nullptr && gather != nullptr && gather->rows &&
         gather->rows->has_groups(*pool->rows) && gather->columns.dims.empty() &&
         !read.rearranged && gather->width == read.width && gather->source_width == read.width &&
         pooled.width == read.width && read.width <= Hook::kWidestCarried;
}

}  // namespace

Reach reach_of(const Chain& chain) {
  const Program& program = chain.consumer.program;
  Reach reach;
  std::set<RowRead> seen;
  std::vector<RowRead> pending;
  for (const auto& result : chain.consumer.fusion.results)
    pending.push_back({result.step, result.width});
  while (!pending.empty()) {
    const RowRead read = pending.back();
    pending.pop_back();
    if (const Fusion::Result* stored = chain.producer.fusion.result(read.step)) {
      const bool own_row = read.width > 0 && read.width == stored->width;
      (!own_row           ? reach.elsewhere
       : read.in_prologue ? reach.in_prologue
                          : reach.in_epilogue) = true;
      continue;
    }
    if (!chain.consumer.fusion.computes(read.step) || !seen.insert(read).second) continue;
    const Node& node = program.node(read.step);
    const auto& operands = program.steps[read.step].operands;
    for (int i = 0; i < std::ssize(operands); ++i) {
      if (operands[i] < 0) continue;
      const Fusion::Result* stored = chain.producer.fusion.result(operands[i]);
      if (stored != nullptr && spreads_group(chain, node, read, *stored)) {
        reach.own_group = true;
      } else {
        pending.push_back(read_beneath(node, i, read));
        pending.back().step = operands[i];
      }
    }
  }
  return reach;
}

}  // namespace espalier::detail::templates

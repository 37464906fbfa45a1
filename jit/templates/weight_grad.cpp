#include "templates/weight_grad.hpp"

#include <utility>

namespace espalier::detail::templates {
namespace {

constexpr ArgumentKind kRowCount{"count", "i64", [](Launch&, const Node& node, const Binding&) {
                                   return node.as<WeightGrad>()->count;
                                 }};

/// Operand 0 is the GEMM's source, and operand 1 is the gradient of its result.
i64 operand_width(const KernelSpec& spec, int index) {
  const GatherGemm& gemm = spec.anchor<WeightGrad>()->gemm;
  return index == 0 ? gemm.source_width : gemm.width;
}

/// `streams`, which lists the tensors whose row r the last prologue reads for its own row r. The
/// kernel prefetches those.
std::string streams_member(KernelContext& code, i64 width) {
  std::string calls;
  for (const auto& [step, its_width] : std::exchange(code.streams, {})) {
    if (its_width == width) calls += format("    f({});\n", code.arguments.use(args::input, step));
  }
  return hook_member("class F", "streams(const Args& a, F f)", calls);
}

}  // namespace

i64 WeightGradTile::across(const GatherGemm& gemm) const {
  const i64 each_out = gemm.width / gemm.groups, each_in = gemm.source_width / gemm.groups;
  i64 most = 1;
  for (i64 first = 0; first < gemm.width; first += outs) {
    const i64 from = first / each_out * each_in / alignment * alignment;
    const i64 to = ceil_div(std::min(first + outs, gemm.width), each_out) * each_in;
    most = std::max(most, ceil_div(to - from, ins));
  }
  return most;
}

i64 WeightGradTile::blocks(const GatherGemm& gemm) const {
  return ceil_div(gemm.width, outs) * across(gemm) * ceil_div(gemm.taps(), taps);
}

std::string WeightGradTile::type(const KernelSpec& spec) const {
  const GatherGemm& gemm = spec.anchor<WeightGrad>()->gemm;
  return format("WeightGradTiles<Statement, {}>",
                parameters(outs, ins, taps, alignment,
                           spec.fusion.is_open(gemm.source_width) ? 0 : across(gemm)));
}

OperandUse WeightGradTemplate::operand(const KernelSpec& spec, int index) const {
  // A prologue runs for each tap, and for each tile across the other operand's columns.
  constexpr i64 kUsualOpenTiles = 8;
  const i64 width = operand_width(spec, index), other = operand_width(spec, 1 - index);
  const i64 tiles = spec.fusion.is_open(other) ? kUsualOpenTiles : ceil_div(other, widest_tile_);
  return {.width = width,
          .other_rows = true,
          .widest_row = spec.fusion.is_open(width) ? kLargestFixedExtent : widest_tile_,
          .reads = spec.anchor<WeightGrad>()->gemm.taps() * tiles};
}

ResultUse WeightGradTemplate::result(const KernelSpec& spec) const {
  return {.width = spec.anchor<WeightGrad>()->width(),
          .must_be_stored = "another kernel adds up its split-K partial sums"};
}

DType WeightGradTemplate::multiplied_in(const KernelSpec& spec) {
  const DType source = spec.program.node(spec.operand(0)).dtype;
  const bool same = source == spec.program.node(spec.operand(1)).dtype;
  return same ? product_type(spec.target, source) : float32;
}

std::string WeightGradTemplate::members(const KernelSpec& spec, KernelContext& code) {
  const GatherGemm& gemm = spec.anchor<WeightGrad>()->gemm;
  const int step = spec.fusion.anchor;
  const bool gathers = gemm.rows != nullptr, ordered = gathers && gemm.rows->ordered;
  Arguments& arguments = code.arguments;
  const std::vector tables{arguments.use(kRowCount, step),
                           arguments.use_if(gathers && !gemm.on_grid(), args::sources, step),
                           arguments.use_if(ordered, args::order, step),
                           arguments.use(args::output, step),
                           arguments.use_if(gemm.on_grid(), args::grid, step, "{}")};
  std::string text = format(R"(  static constexpr int kTaps = {taps}, kGroups = {groups};
  static constexpr bool kGathers = {gathers}, kGrid = {grid}, kOrdered = {ordered};
  ES_FN static WeightGradOperands operands(const Args& a) {{ return {{{tables}}}; }}
)",
                            "taps"_a = gemm.taps(), "groups"_a = gemm.groups, "gathers"_a = gathers,
                            "grid"_a = gemm.on_grid(), "ordered"_a = ordered,
                            "tables"_a = fmt::join(tables, ", "));
  for (const int index : {0, 1}) {
    const int operand = spec.operand(index);
    const i64 width = operand_width(spec, index);
    const bool stored =
        spec.fusion.loads(operand) && spec.program.node(operand).dtype == multiplied_in(spec);
    const std::string prologue = prologue_member(code, operand, width, Hook::Extent::window);
    const std::string streams = code.style.manages_cache ? streams_member(code, width) : "";
    const std::string extent = code.extent(width);
    text += format(R"(  struct {name} {{
  static constexpr int kWidth = {width}, kRun = {lanes};
  static constexpr bool kStored = {stored};
  ES_FN static int width(const Args& a) {{ return {extent}; }}
  ES_FN static const void* stored(const Args& a) {{ return {input}; }}
{prologue}{streams}  }};
)",
                   "name"_a = index == 0 ? "Source" : "Gradient", "width"_a = code.constant(width),
                   "extent"_a = extent, "lanes"_a = code.lanes(width), "stored"_a = stored,
                   "input"_a = arguments.use_if(stored, args::input, operand),
                   "prologue"_a = prologue, "streams"_a = streams);
  }
  return text;
}

}  // namespace espalier::detail::templates

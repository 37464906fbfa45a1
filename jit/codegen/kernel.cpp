#include "codegen/kernel.hpp"

#include <algorithm>
#include <cctype>

#include "codegen/attention.hpp"
#include "codegen/chained_gemms.hpp"
#include "codegen/fused_mlp.hpp"
#include "codegen/parts.hpp"
#include "codegen/product_tiling.hpp"
#include "codegen/weight_grad.hpp"
#include "core/text.hpp"

namespace espalier::detail::codegen {
namespace {

using Part = Binding::Part;

Parts flat_parts(KernelContext& kernel) {
  return {"Flat", "rows", tile_flat(kernel.target, kernel.lanes(0)),
          member("class Run", "run(const Args& a, i64 r, Run c)",
                 results_of(kernel, Hook::Extent::run))};
}

/// Whether a prologue is so little code that a thread can run it for several rows at once.
bool is_light(const KernelContext& kernel, int source) {
  constexpr int kMostCost = 32;
  int cost = 0;
  for (const int step : kernel.fusion.computed) {
    if (step > source) break;
    const Node& node = kernel.program.node(step);
    if (node.as<Reduce>() != nullptr) return false;
    cost += node.as<Map>() != nullptr ? node.as<Map>()->op->cost : 1;
  }
  return cost <= kMostCost;
}

/// On a GPU, the threads of a block or of a warp share the entries of a deep relation's row.
Tiling tile_few_rows(KernelContext& kernel, i64 width) {
  const int lanes = kernel.lanes(width);
  const bool light = is_light(kernel, kernel.fusion.anchor - 1);
  if (width == 1) {
    kernel.unrolls_entries = light;
    kernel.entry_threads = 32;
    return tile_rows(kernel.target, kernel.entry_threads, lanes, 1);
  }
  const bool whole_rows = needs_whole_rows(kernel.program, kernel.fusion) ||
                          std::ranges::any_of(kernel.fusion.computed, [&](int step) {
                            const Node& node = kernel.program.node(step);
                            return node.as<Reduce>() != nullptr && node.relation() == nullptr;
                          });
  const RowThreadGroups shape = row_thread_groups(width, lanes, whole_rows);
  kernel.groups_per_row = shape.groups_per_row;
  kernel.unrolls_entries = light && width <= i64{2} * shape.windows * shape.thread_group * lanes;
  return tile_shared_row(shape, lanes);
}

Parts row_parts(KernelContext& kernel) {
  i64 width = 1;
  for (const auto& result : kernel.fusion.results) width = std::max(width, result.width);
  for (const int step : kernel.fusion.computed) {
    const auto* reduce = kernel.program.node(step).as<Reduce>();
    if (reduce != nullptr) width = std::max(width, reduce->source_width);
  }
  const int anchor = kernel.fusion.anchor;
  if (kernel.target.cuda && width == 1 && anchor >= 0 &&
      kernel.program.node(anchor).relation()->short_rows)
    kernel.entry_threads = 8;  // They ask for a whole sector of each list.
  const bool few_rows =
      kernel.target.cuda && anchor >= 0 && kernel.program.node(anchor).relation()->few_rows;
  const Tiling tiling = few_rows ? tile_few_rows(kernel, width)
                                 : tile_rows(kernel.target, width * kernel.entry_threads,
                                             kernel.lanes(width), anchor >= 0 ? 16 : 1);
  if (kernel.target.cuda) {
    const auto extent =
        tiling.blocking.column_blocks > 1 ? Hook::Extent::window : Hook::Extent::row;
    return {"Rows", "rows", tiling,
            member("class Row", "epilogue(const Args& a, i64 r, const Row& row)",
                   results_of(kernel, extent))};
  }
  std::vector<int> statistics;
  Hook finish(kernel, Hook::Extent::row), measure(kernel, Hook::Extent::row);
  finish.read_measured(statistics);
  finish.store_results();
  measure.measure(statistics);
  return {"Rows", "rows", tiling,
          str("  static constexpr int kMeasured = ", statistics.size(), ";\n",
              member("class Row", "measure(const Args& a, i64 r, const Row& row, float* measured)",
                     measure.text()),
              member("class Row",
                     "epilogue(const Args& a, i64 r, const Row& row, const float* measured)",
                     finish.text()))};
}

/// What a product's skeleton needs to know, and the arguments that it reads by itself.
std::string product_facts(KernelContext& kernel, const GatherGemm& gemm, const Tiling& tiling) {
  const int step = kernel.fusion.anchor, source = kernel.program.steps[step].operands[0];
  const auto argument_if = [&](bool exists, Binding binding, const char* otherwise = "nullptr") {
    return exists ? kernel.arguments.use(binding) : otherwise;
  };
  // Rows are read as they are stored if they have the operands' type, in whole chunks on a GPU.
  const DType dtype = tiling.packing.dtype;
  const bool chunked = !kernel.target.cuda || gemm.source_width * size_of(dtype) % 16 == 0;
  const bool direct = std::ranges::binary_search(kernel.fusion.loaded, source) &&
                      kernel.program.node(source).dtype == dtype && chunked;
  const bool gathers = gemm.rows != nullptr, ordered = gathers && gemm.rows->ordered;
  const bool segments = gathers && gemm.rows->kind == Relation::Kind::segments;
  const std::vector operands{kernel.weight(step, tiling.packing),
                             argument_if(gathers, {step, Part::sources}),
                             argument_if(ordered, {step, Part::order}),
                             argument_if(direct, {source, Part::input}),
                             argument_if(segments, {step, Part::offsets}),
                             argument_if(segments && ordered, {step, Part::picks}),
                             argument_if(segments, {step, Part::pitch}, "0")};
  std::string facts =
      str(constant("kIn", gemm.source_width), constant("kOut", gemm.width),
          constant("kTaps", gemm.taps()), constant("kBands", tiling.packing.bands),
          flag("kGathers", gathers), constant("kSpan", segments ? gemm.rows->span : 0),
          flag("kOrdered", ordered), flag("kDirect", direct),
          "  ES_FN static Operands operands(const Args& a) { return {", join(operands), "}; }\n");
  if (!is_floating(dtype)) {
    const bool shifted = gemm.source_zero != 0;
    facts += str(flag("kShifted", shifted), "  ES_FN static int zero(const Args& a) { return ",
                 argument_if(shifted, {step, Part::zero}, "0"), "; }\n");
  }
  if (!kernel.target.cuda || gemm.depthwise()) return facts;

  const bool splits = tiling.split.k_splits > 1;
  const std::vector split_k{argument_if(splits, {step, Part::partials}),
                            argument_if(splits, {step, Part::arrivals}),
                            argument_if(splits, {step, Part::k_splits}, "1")};
  return str(facts, flag("kWholeRows", tiling.blocking.column_blocks == 1),
             flag("kLightPrologue", is_light(kernel, source)),
             "  ES_FN static SplitK split_k(const Args& a) { return {", join(split_k), "}; }\n");
}

Parts product_parts(KernelContext& kernel, const GatherGemm& gemm, int choice) {
  if (kernel.target.cuda && !kernel.fusion.chained_gemms.empty()) return fused_mlp_parts(kernel);
  const auto [source, weight, unused] = kernel.program.steps[kernel.fusion.anchor].operands;
  const DType operands = operand_type(kernel.target, gemm, kernel.program.node(source).dtype,
                                      kernel.program.node(weight).dtype);
  const std::vector<Tiling> tilings = tile_product(
      kernel.target, {gemm, operands, kernel.lanes(gemm.source_width), kernel.lanes(gemm.width),
                      needs_whole_rows(kernel.program, kernel.fusion)});
  Tiling tiling = tilings.at(choice);
  std::string members = product_facts(kernel, gemm, tiling);

  Hook prologue(kernel, kernel.target.cuda ? Hook::Extent::window : Hook::Extent::row);
  prologue.stage(source, gemm.source_width);
  members += member("class Row, class Sink",
                    "prologue(const Args& a, i64 r, const Row& row, Sink staged)", prologue.text());
  if (!kernel.target.cuda && !gemm.depthwise()) {
    const ChainedGemms chained_gemms = write_chained_gemms(kernel);
    members += chained_gemms.members;
    tiling.blocking.scratch_bytes += chained_gemms.scratch_bytes;
  }
  const auto extent = tiling.blocking.column_blocks > 1 ? Hook::Extent::window : Hook::Extent::row;
  members += member("class Row, class Accumulators",
                    str("epilogue(const Args& a, i64 r, const Row& row, Accumulators acc",
                        kernel.held.empty() ? ")" : ", Accumulators held)"),
                    results_of(kernel, extent));
  if (!kernel.target.cuda) {
    members += "  ES_FN static void expect(const Args& a, i64 r) {\n";
    for (const auto& result : kernel.fusion.results) {
      members += str("    prefetch_row<", result.width, ">(",
                     kernel.arguments.use({result.step, Part::output}), ", r);\n");
    }
    members += "  }\n";
  }
  if (gemm.depthwise()) return {"Depthwise", "depthwise", tiling, members};
  if (!kernel.target.cuda && gemm.dense() && is_floating(operands))
    return {"Linear", "linear", tiling, members};
  return {"GatherGemm", "gather_gemm", tiling, members, int(tilings.size())};
}

/// For profilers: the first few distinct ops.
std::string name_of(const Program& program, const Fusion& fusion) {
  std::vector<std::string_view> distinct{"es"};
  for (const std::string_view label : labels_of(program, fusion)) {
    if (distinct.size() <= 6 && std::ranges::count(distinct, label) == 0) distinct.push_back(label);
  }
  std::string name = join(distinct, "_");
  std::erase_if(name, [](unsigned char letter) { return !std::isalnum(letter) && letter != '_'; });
  return name;
}

}  // namespace

std::vector<std::string_view> labels_of(const Program& program, const Fusion& fusion) {
  std::vector<std::string_view> labels;
  for (const int step : fusion.computed) {
    if (!program.node(step).label.empty()) labels.push_back(program.node(step).label);
  }
  return labels;
}

EmittedKernel emit(const Program& program, const Fusion& fusion, const Target& target, int choice) {
  KernelContext kernel{program, fusion, target};
  const GatherGemm* gemm =
      fusion.anchor >= 0 ? program.node(fusion.anchor).as<GatherGemm>() : nullptr;
  const Attend* attention = fusion.anchor >= 0 ? program.node(fusion.anchor).as<Attend>() : nullptr;
  const WeightGrad* gradient =
      fusion.anchor >= 0 ? program.node(fusion.anchor).as<WeightGrad>() : nullptr;
  const Parts parts = gemm != nullptr        ? product_parts(kernel, *gemm, choice)
                      : attention != nullptr ? attention_parts(kernel, *attention)
                      : gradient != nullptr  ? weight_grad_parts(kernel, *gradient)
                      : fusion.flat()        ? flat_parts(kernel)
                                             : row_parts(kernel);
  KernelSource source{name_of(program, fusion), target.cuda
                                                    ? str("kernels/cuda/", parts.file, ".cuh")
                                                    : str("kernels/cpu/", parts.file, ".hpp")};
  source.text =
      str(kernel.op_definitions(), "\n", kernel.arguments.definition(), "\n", parts.preamble,
          "struct Statement {\n", parts.members, "};\n\nES_KERNEL(", source.name, ", ",
          parts.template_name, "<Statement, ", parts.tiling.parameters, ">)\n");
  return {source,          parts.tiling.blocking, kernel.arguments.bindings(),
          kernel.packings, parts.tiling.split,    parts.choices};
}

}  // namespace espalier::detail::codegen

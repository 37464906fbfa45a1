#include "emit/kernel.hpp"

#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "emit/attention.hpp"
#include "emit/followers.hpp"
#include "emit/outer.hpp"
#include "emit/parts.hpp"
#include "emit/perceptron.hpp"
#include "emit/product_tiling.hpp"

namespace espalier::detail {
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
Tiling tile_deep_rows(KernelContext& kernel, i64 width) {
  const int lanes = kernel.lanes(width);
  const bool light = is_light(kernel, kernel.fusion.heavy - 1);
  if (width == 1) {
    kernel.unrolls_entries = light;
    kernel.entry_team = 32;
    return tile_rows(kernel.target, kernel.entry_team, lanes, 1);
  }
  const bool whole_rows = needs_whole_rows(kernel.program, kernel.fusion) ||
                          std::ranges::any_of(kernel.fusion.computed, [&](int step) {
                            const Node& node = kernel.program.node(step);
                            return node.as<Reduce>() != nullptr && node.relation() == nullptr;
                          });
  const CrewShape shape = crew_shape(width, lanes, whole_rows);
  kernel.crew = shape.crew;
  kernel.unrolls_entries = light && width <= i64{2} * shape.windows * shape.team * lanes;
  return tile_crew(shape, lanes);
}

Parts row_parts(KernelContext& kernel) {
  i64 width = 1;
  for (const auto& result : kernel.fusion.results) width = std::max(width, result.width);
  for (const int step : kernel.fusion.computed) {
    const auto* reduce = kernel.program.node(step).as<Reduce>();
    if (reduce != nullptr) width = std::max(width, reduce->source_width);
  }
  const int heavy = kernel.fusion.heavy;
  if (kernel.target.cuda && width == 1 && heavy >= 0 &&
      kernel.program.node(heavy).relation()->brief)
    kernel.entry_team = 8;  // They ask for a whole sector of each list.
  const bool deep = kernel.target.cuda && heavy >= 0 && kernel.program.node(heavy).relation()->deep;
  const Tiling tiling = deep ? tile_deep_rows(kernel, width)
                             : tile_rows(kernel.target, width * kernel.entry_team,
                                         kernel.lanes(width), heavy >= 0 ? 16 : 1);
  if (kernel.target.cuda) {
    const auto extent = tiling.blocking.splits > 1 ? Hook::Extent::window : Hook::Extent::row;
    return {"Rows", "rows", tiling,
            member("class Row", "finish(const Args& a, i64 r, const Row& row)",
                   results_of(kernel, extent))};
  }
  std::vector<int> statistics;
  Hook finish(kernel, Hook::Extent::row), measure(kernel, Hook::Extent::row);
  finish.read_measured(statistics);
  finish.store_results();
  measure.measure(statistics);
  return {
      "Rows", "rows", tiling,
      str("  static constexpr int kMeasured = ", statistics.size(), ";\n",
          member("class Row", "measure(const Args& a, i64 r, const Row& row, float* measured)",
                 measure.text()),
          member("class Row", "finish(const Args& a, i64 r, const Row& row, const float* measured)",
                 finish.text()))};
}

/// What a product's skeleton needs to know, and the arguments that it reads by itself.
std::string product_facts(KernelContext& kernel, const Contract& product, const Tiling& tiling) {
  const int step = kernel.fusion.heavy, source = kernel.program.steps[step].operands[0];
  const auto argument_if = [&](bool exists, Binding binding, const char* otherwise = "nullptr") {
    return exists ? kernel.arguments.use(binding) : otherwise;
  };
  // Rows are read as they are stored if they have the operands' type, in whole chunks on a GPU.
  const DType dtype = tiling.packing.dtype;
  const bool chunked = !kernel.target.cuda || product.source_width * size_of(dtype) % 16 == 0;
  const bool direct = std::ranges::binary_search(kernel.fusion.loaded, source) &&
                      kernel.program.node(source).dtype == dtype && chunked;
  const bool gathers = product.rows != nullptr, ordered = gathers && product.rows->ordered;
  const bool segments = gathers && product.rows->kind == Relation::Kind::segments;
  const std::vector operands{kernel.weight(step, tiling.packing),
                             argument_if(gathers, {step, Part::sources}),
                             argument_if(ordered, {step, Part::order}),
                             argument_if(direct, {source, Part::input}),
                             argument_if(segments, {step, Part::offsets}),
                             argument_if(segments && ordered, {step, Part::picks}),
                             argument_if(segments, {step, Part::pitch}, "0")};
  std::string facts =
      str(constant("kIn", product.source_width), constant("kOut", product.width),
          constant("kTaps", product.taps()), constant("kBands", tiling.packing.bands),
          flag("kGathers", gathers), constant("kSpan", segments ? product.rows->span : 0),
          flag("kOrdered", ordered), flag("kDirect", direct),
          "  ES_FN static Operands operands(const Args& a) { return {", join(operands), "}; }\n");
  if (!is_floating(dtype)) {
    const bool shifted = product.source_zero != 0;
    facts += str(flag("kShifted", shifted), "  ES_FN static int zero(const Args& a) { return ",
                 argument_if(shifted, {step, Part::zero}, "0"), "; }\n");
  }
  if (!kernel.target.cuda || product.depthwise()) return facts;

  const bool splits = tiling.split.shares > 1;
  const std::vector sharing{argument_if(splits, {step, Part::partials}),
                            argument_if(splits, {step, Part::arrivals}),
                            argument_if(splits, {step, Part::shares}, "1")};
  return str(facts, flag("kWholeRows", tiling.blocking.splits == 1),
             flag("kLightPrologue", is_light(kernel, source)),
             "  ES_FN static Sharing sharing(const Args& a) { return {", join(sharing), "}; }\n");
}

Parts product_parts(KernelContext& kernel, const Contract& product, int choice) {
  if (kernel.target.cuda && !kernel.fusion.followers.empty()) return perceptron_parts(kernel);
  const auto [source, weight, unused] = kernel.program.steps[kernel.fusion.heavy].operands;
  const DType operands = operand_type(kernel.target, product, kernel.program.node(source).dtype,
                                      kernel.program.node(weight).dtype);
  const std::vector<Tiling> tilings =
      tile_product(kernel.target,
                   {product, operands, kernel.lanes(product.source_width),
                    kernel.lanes(product.width), needs_whole_rows(kernel.program, kernel.fusion)});
  Tiling tiling = tilings.at(choice);
  std::string members = product_facts(kernel, product, tiling);

  Hook prologue(kernel, kernel.target.cuda ? Hook::Extent::window : Hook::Extent::row);
  prologue.stage(source, product.source_width);
  members += member("class Row, class Sink",
                    "start(const Args& a, i64 r, const Row& row, Sink staged)", prologue.text());
  if (!kernel.target.cuda && !product.depthwise()) {
    const Followers followers = write_followers(kernel);
    members += followers.members;
    tiling.blocking.scratch_bytes += followers.scratch_bytes;
  }
  const auto extent = tiling.blocking.splits > 1 ? Hook::Extent::window : Hook::Extent::row;
  members += member("class Row, class Sums",
                    str("finish(const Args& a, i64 r, const Row& row, Sums sums",
                        kernel.held.empty() ? ")" : ", Sums held)"),
                    results_of(kernel, extent));
  if (!kernel.target.cuda) {
    members += "  ES_FN static void expect(const Args& a, i64 r) {\n";
    for (const auto& result : kernel.fusion.results) {
      members += str("    prefetch_row<", result.width, ">(",
                     kernel.arguments.use({result.step, Part::output}), ", r);\n");
    }
    members += "  }\n";
  }
  if (product.depthwise()) return {"Depthwise", "depthwise", tiling, members};
  if (!kernel.target.cuda && product.dense() && is_floating(operands))
    return {"Linear", "linear", tiling, members};
  return {"Product", "product", tiling, members, int(tilings.size())};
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
  const Contract* product = fusion.heavy >= 0 ? program.node(fusion.heavy).as<Contract>() : nullptr;
  const Attend* attention = fusion.heavy >= 0 ? program.node(fusion.heavy).as<Attend>() : nullptr;
  const Outer* gradient = fusion.heavy >= 0 ? program.node(fusion.heavy).as<Outer>() : nullptr;
  const Parts parts = product != nullptr     ? product_parts(kernel, *product, choice)
                      : attention != nullptr ? attention_parts(kernel, *attention)
                      : gradient != nullptr  ? outer_parts(kernel, *gradient)
                      : fusion.flat()        ? flat_parts(kernel)
                                             : row_parts(kernel);
  KernelSource source{name_of(program, fusion), target.cuda
                                                    ? str("kernels/cuda/", parts.file, ".cuh")
                                                    : str("kernels/cpu/", parts.file, ".hpp")};
  source.text =
      str(kernel.op_definitions(), "\n", kernel.arguments.definition(), "\n", parts.preamble,
          "struct Statement {\n", parts.members, "};\n\nES_KERNEL(", source.name, ", ",
          parts.skeleton, "<Statement, ", parts.tiling.parameters, ">)\n");
  return {source,          parts.tiling.blocking, kernel.arguments.bindings(),
          kernel.packings, parts.tiling.split,    parts.choices};
}

}  // namespace espalier::detail

#include "templates/hooks.hpp"

#include <set>

namespace espalier::detail::templates {

std::string hook_member(std::string_view head, std::string_view signature, std::string_view body) {
  return format("  template <{head}>\n  ES_FN static void {signature} {{\n{body}  }}\n",
                "head"_a = head, "signature"_a = signature, "body"_a = body);
}

std::string results_body(KernelContext& code, Hook::Extent extent) {
  Hook hook(code, extent);
  hook.store_results();
  return hook.text();
}

std::string prologue_member(KernelContext& code, int step, i64 width, Hook::Extent extent) {
  Hook hook(code, extent);
  hook.stage(step, width);
  return hook_member("class Row, class Sink",
                     "prologue(const Args& a, i64 r, const Row& row, Sink staged)", hook.text());
}

std::string epilogue_member(KernelContext& code, Hook::Extent extent) {
  const std::string signature =
      format("epilogue(const Args& a, i64 r, const Row& row, Accumulators acc{held})",
             "held"_a = code.held.empty() ? "" : ", Accumulators held");
  return hook_member("class Row, class Accumulators", signature, results_body(code, extent));
}

bool needs_whole_rows(const KernelSpec& spec) {
  const auto& [program, fusion, target] = spec;
  const Reduce* fold = spec.anchor<Reduce>();
  std::set<int> following{fusion.anchor};
  for (const int step : fusion.computed) {
    const Node& node = program.node(step);
    // A kernel that reduces across rows may have several such reductions.
    if (fold != nullptr && node.as<Reduce>() != nullptr && node.relation() != nullptr)
      following.insert(step);
    const auto follows = [&](int operand) { return following.contains(operand); };
    if (std::ranges::none_of(program.steps[step].operands, follows)) continue;
    if (node.as<Map>() == nullptr) return true;
    following.insert(step);
  }
  const i64 width = fold != nullptr ? fold->source_width : spec.anchor<GatherGemm>()->width;
  return std::ranges::any_of(fusion.results,
                             [&](const Fusion::Result& result) { return result.width != width; });
}

bool is_light(const KernelSpec& spec, int step) {
  constexpr int kMostCost = 32;
  int cost = 0;
  for (const int earlier : spec.fusion.computed) {
    if (earlier > step) break;
    const Node& node = spec.program.node(earlier);
    if (node.as<Reduce>() != nullptr) return false;
    cost += node.as<Map>() != nullptr ? node.as<Map>()->op->cost : 1;
  }
  return cost <= kMostCost;
}

}  // namespace espalier::detail::templates

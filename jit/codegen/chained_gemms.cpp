#include "codegen/chained_gemms.hpp"

#include <algorithm>
#include <set>

#include "codegen/dense_tiling.hpp"
#include "codegen/parts.hpp"

namespace espalier::detail::codegen {
namespace {

/// Enough to pay for bringing each panel of the weights into L1.
constexpr i64 kHeldRows = 2 * kDenseRows;

std::string indented(std::string_view lines) {
  std::string text;
  for (const char letter : lines) {
    if (text.empty() || text.back() == '\n') text += "  ";
    text += letter;
  }
  return text;
}

/// Gives a follower the next `floats` of the held row, and adds them to that count.
std::string write_chained_gemm(KernelContext& kernel, int step, std::string_view name,
                               i64& floats) {
  const GatherGemm& gemm = *kernel.program.node(step).as<GatherGemm>();
  const DenseShape shape = shape_dense(kernel.target, gemm);
  const int source = kernel.program.steps[step].operands[0];
  const i64 source_at = floats, acc_at = source_at + shape.source_floats;
  floats = acc_at + shape.acc_floats;

  Hook prologue(kernel, Hook::Extent::row);
  prologue.stage(source, gemm.source_width);
  kernel.held.try_emplace(source, source_at);
  kernel.held.try_emplace(step, acc_at);
  const std::string members = str(constant("kSourceAt", source_at), constant("kAccAt", acc_at),
                                  "  ES_FN static const void* weight(const Args& a) { return ",
                                  kernel.weight(step, shape.packing), "; }\n",
                                  member("class Row, class Accumulators",
                                         "prologue(const Args& a, i64 r, const Row& row, "
                                         "Accumulators acc, Accumulators held, float* staged)",
                                         prologue.text()));
  return str("  struct ", name, " : ", shape.type, " {\n", indented(members), "  };\n");
}

}  // namespace

ChainedGemms write_chained_gemms(KernelContext& kernel) {
  if (kernel.fusion.chained_gemms.empty()) return {"  using ChainedGemms = NoChain;\n"};
  std::string members;
  std::vector<std::string> names;
  i64 floats = 0;
  for (const int step : kernel.fusion.chained_gemms) {
    names.push_back(str("ChainedGemm", names.size()));
    members += write_chained_gemm(kernel, step, names.back(), floats);
  }
  const i64 pitch = spread_pitch(floats);
  return {str(members, "  using ChainedGemms = Chain<", kHeldRows, ", ", pitch, ", ", join(names),
              ">;\n"),
          static_cast<std::size_t>(4 * kHeldRows * pitch)};
}

bool needs_whole_rows(const Program& program, const Fusion& fusion) {
  const Node& anchor = program.node(fusion.anchor);
  const Reduce* fold = anchor.as<Reduce>();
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
  const i64 width = fold != nullptr ? fold->source_width : anchor.as<GatherGemm>()->width;
  return std::ranges::any_of(fusion.results,
                             [&](const Fusion::Result& result) { return result.width != width; });
}

}  // namespace espalier::detail::codegen

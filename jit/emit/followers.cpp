#include "emit/followers.hpp"

#include <algorithm>
#include <set>

#include "emit/dense_tiling.hpp"
#include "emit/parts.hpp"

namespace espalier::detail {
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
std::string write_follower(KernelContext& kernel, int step, std::string_view name, i64& floats) {
  const Contract& product = *kernel.program.node(step).as<Contract>();
  const DenseShape shape = shape_dense(kernel.target, product);
  const int source = kernel.program.steps[step].operands[0];
  const i64 source_at = floats, sums_at = source_at + shape.source_floats;
  floats = sums_at + shape.sums_floats;

  Hook prologue(kernel, Hook::Extent::row);
  prologue.stage(source, product.source_width);
  kernel.held.try_emplace(source, source_at);
  kernel.held.try_emplace(step, sums_at);
  const std::string members =
      str(constant("kSourceAt", source_at), constant("kSumsAt", sums_at),
          "  ES_FN static const void* weight(const Args& a) { return ",
          kernel.weight(step, shape.packing), "; }\n",
          member("class Row, class Sums",
                 "start(const Args& a, i64 r, const Row& row, Sums sums, Sums held, float* staged)",
                 prologue.text()));
  return str("  struct ", name, " : ", shape.type, " {\n", indented(members), "  };\n");
}

}  // namespace

Followers write_followers(KernelContext& kernel) {
  if (kernel.fusion.followers.empty()) return {"  using Followers = NoChain;\n"};
  std::string members;
  std::vector<std::string> names;
  i64 floats = 0;
  for (const int step : kernel.fusion.followers) {
    names.push_back(str("Follower", names.size()));
    members += write_follower(kernel, step, names.back(), floats);
  }
  const i64 pitch = spread_pitch(floats);
  return {
      str(members, "  using Followers = Chain<", kHeldRows, ", ", pitch, ", ", join(names), ">;\n"),
      static_cast<std::size_t>(4 * kHeldRows * pitch)};
}

bool needs_whole_rows(const Program& program, const Fusion& fusion) {
  const Node& heavy = program.node(fusion.heavy);
  const Reduce* fold = heavy.as<Reduce>();
  std::set<int> following{fusion.heavy};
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
  const i64 width = fold != nullptr ? fold->source_width : heavy.as<Contract>()->width;
  return std::ranges::any_of(fusion.results,
                             [&](const Fusion::Result& result) { return result.width != width; });
}

}  // namespace espalier::detail

#include "schedule/fused_mlps.hpp"

#include <algorithm>
#include <map>

#include "codegen/chained_gemms.hpp"
#include "codegen/fused_mlp.hpp"

namespace espalier::detail::schedule {
namespace {

const GatherGemm* linear_of(const Program& program, const codegen::Fusion& fusion) {
  const GatherGemm* gemm =
      fusion.anchor >= 0 ? program.node(fusion.anchor).as<GatherGemm>() : nullptr;
  return gemm != nullptr && gemm->dense() ? gemm : nullptr;
}

/// How many steps and outputs read each step.
std::vector<int> count_readers(const Program& program) {
  std::vector<int> readers(program.steps.size());
  for (const Step& step : program.steps) {
    for (const int operand : step.operands) {
      if (operand >= 0) ++readers[operand];
    }
  }
  for (const Output& output : program.outputs) ++readers[output.step];
  return readers;
}

}  // namespace

void join_fused_mlps(const Program& program, const codegen::Target& target, int most_steps,
                     std::vector<codegen::Fusion>& fusions) {
  const std::vector<int> readers = count_readers(program);
  // The kernels that could be a first half, by their one result.
  std::map<int, codegen::Fusion*> halves;
  for (codegen::Fusion& fusion : fusions) {
    const GatherGemm* gemm = linear_of(program, fusion);
    if (gemm == nullptr) continue;
    const auto half = halves.find(program.steps[fusion.anchor].operands[0]);
    if (half != halves.end() && half->second->results.front().width == gemm->source_width) {
      codegen::Fusion both = half->second->followed_by(fusion);
      both.chained_gemms = {fusion.anchor};
      if (both.size() <= most_steps && codegen::suits_fused_mlp(program, both, target)) {
        half->second->results.clear();
        fusion = std::move(both);
        continue;
      }
    }
    const int hidden = fusion.results.front().step;
    if (fusion.results.size() == 1 && readers[hidden] == 1 &&
        !codegen::needs_whole_rows(program, fusion)) {
      halves[hidden] = &fusion;
    }
  }
  std::erase_if(fusions, [](const codegen::Fusion& fusion) { return fusion.results.empty(); });
}

}  // namespace espalier::detail::schedule

#include "codegen/fusion.hpp"

namespace espalier::detail::codegen {

std::vector<std::string_view> labels_of(const Program& program, const Fusion& fusion) {
  std::vector<std::string_view> labels;
  for (const int step : fusion.computed) {
    if (!program.node(step).label.empty()) labels.push_back(program.node(step).label);
  }
  return labels;
}

}  // namespace espalier::detail::codegen

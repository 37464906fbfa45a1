#include "emit/context.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "core/text.hpp"

namespace espalier::detail {

int KernelContext::lanes(i64 width) const {
  if (!target.cuda) return target.lanes;
  // 16 bytes of the widest type in memory: more would leave each request with half-used sectors.
  // Operands that many rows share have no say, since they come from the cache.
  std::set<int> streamed;
  for (const int step : fusion.computed) {
    const Gather* gather = program.node(step).as<Gather>();
    const bool shared =
        gather != nullptr && gather->rows && gather->rows->kind == Relation::Kind::single;
    if (!shared)
      streamed.insert(program.steps[step].operands.begin(), program.steps[step].operands.end());
  }
  std::size_t widest = 2;
  for (const int step : fusion.loaded) {
    if (streamed.contains(step)) widest = std::max(widest, size_of(program.node(step).dtype));
  }
  for (const auto& result : fusion.results) {
    widest = std::max(widest, size_of(program.node(result.step).dtype));
  }
  int count = static_cast<int>(16 / widest);
  while (width % count != 0) count /= 2;
  return count;
}

std::string KernelContext::op_name(const ScalarOp& op, DType compute) {
  std::string stem;
  bool starts_word = true;
  for (const unsigned char letter : op.name) {
    if (std::isalnum(letter) != 0) stem += char(starts_word ? std::toupper(letter) : letter);
    starts_word = letter == '_';
  }
  // A user's name must not hide one that kernels use.
  if (op.is_custom) stem.insert(0, "Custom");
  while (ops.try_emplace(stem, &op).first->second->id != op.id) stem += '_';
  // NVRTC has no switch that makes signed overflow wrap.
  const bool as_unsigned = target.cuda && op.typing == Typing::modular && !is_floating(compute);
  return as_unsigned ? str("Modular<", stem, ">") : stem;
}

std::string KernelContext::weight(int step, const Packing& packing) {
  packings.push_back(packing);
  return arguments.use({step, Binding::Part::weight, static_cast<int>(packings.size()) - 1});
}

}  // namespace espalier::detail

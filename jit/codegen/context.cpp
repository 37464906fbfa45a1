#include "codegen/context.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "codegen/format.hpp"
#include "core/text.hpp"

namespace espalier::detail::codegen {
int KernelContext::lanes(i64 width) const {
  if (style.lanes > 0) return style.lanes;
  // The widest type in memory decides, since longer vectors of it would leave each request with
  // half-used sectors. Operands that many rows share have no say, since they come from the cache.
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
  // A deep reduction stores far less than it loads, so its results have no say either.
  const Relation* rows = fusion.anchor >= 0 ? program.node(fusion.anchor).relation() : nullptr;
  for (const auto& result : fusion.results) {
    if (rows == nullptr || !rows->few_rows)
      widest = std::max(widest, size_of(program.node(result.step).dtype));
  }
  int count = static_cast<int>(style.vector_bytes / widest);
  while (width % count != 0) count /= 2;
  return count;
}

std::string KernelContext::op_name(const ScalarOp& op, DType compute, DType dtype) {
  std::string stem;
  bool starts_word = true;
  for (const unsigned char letter : op.name) {
    if (std::isalnum(letter) != 0) stem += char(starts_word ? std::toupper(letter) : letter);
    starts_word = letter == '_';
  }
  // The suffix keeps an op from hiding a type of the kernel templates, and a user's name may start
  // with a digit.
  stem = str(op.is_custom ? "Custom" : "", stem, "Op");
  const bool half_math =
      style.has_half_math && (dtype == float16 || dtype == bfloat16) && op.has_half_version;
  if (half_math) stem += "ForHalf";
  while (ops.try_emplace(stem, UsedOp{&op, half_math}).first->second.op->id != op.id) stem += '_';
  const bool as_unsigned =
      !style.signed_overflow_wraps && op.typing == Typing::modular && !is_floating(compute);
  return as_unsigned ? str("Modular<", stem, ">") : stem;
}

std::string KernelContext::op_definitions() const {
  std::string text;
  for (const auto& [name, used] : ops) {
    std::vector<std::string> operands;
    for (const char operand : kOperandNames.substr(0, used.op->arity))
      operands.push_back(format("T {}", operand));
    text += format(R"(struct {name}{base} {{
  template <class T>
  ES_FN static T at({operands}) {{ {code} }}
}};
)",
                   "name"_a = name, "base"_a = used.half_math ? " : HalfMath" : "",
                   "operands"_a = fmt::join(operands, ", "), "code"_a = used.op->code);
  }
  return text;
}

std::string KernelContext::weight(int step, const Packing& packing) {
  packings.push_back(packing);
  return arguments.use(args::weight, step, static_cast<int>(packings.size()) - 1);
}

}  // namespace espalier::detail::codegen

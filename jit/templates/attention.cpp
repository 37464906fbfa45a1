#include "templates/attention.hpp"

#include <numbers>

#include "kernels/sequences.hpp"

namespace espalier::detail::templates {
namespace {

constexpr ArgumentKind kSequences{
    "sequences", "Sequences", [](Launch& launch, const Node& anchor, const Binding&) {
      const Attend& node = *anchor.as<Attend>();
      const auto table = [&](const BufferPtr& buffer) {
        return static_cast<const int*>(launch.reads(buffer.get()));
      };
      const auto side = [&](const RowRanges& rows) {
        return kernels::Side{table(rows.offsets), table(rows.members), rows.length};
      };
      const int* partners = table(node.partners);
      if (partners != nullptr && node.pass == Attend::Pass::keys) partners += node.queries.count;
      return kernels::Sequences{side(node.own()), side(node.other()), partners, node.own().count,
                                node.scale * std::numbers::log2e};
    }};

constexpr ArgumentKind kScoreStrides{
    "strides", "ScoreStrides", [](Launch&, const Node& anchor, const Binding& at) {
      const Attend& node = *anchor.as<Attend>();
      const ScoreStrides by =
          (at.index == Attend::kBias ? node.bias : node.dropout).value_or(ScoreStrides());
      const i64 item = by.within_items
                           ? by.item - by.query * node.queries.length - by.key * node.keys.length
                           : 0;
      return node.pass == Attend::Pass::keys
                 ? kernels::ScoreStrides{item, by.key, by.query, by.head}
                 : kernels::ScoreStrides{item, by.query, by.key, by.head};
    }};

/// The hook that gives an element of the operand `index`, and that operand's strides.
std::string term_members(const KernelSpec& spec, KernelContext& code, int index,
                         std::string_view name) {
  Hook hook(code, Hook::Extent::run);
  hook.return_element(spec.operand(index));
  return format(R"(  ES_FN static ScoreStrides {name}_strides(const Args& a) {{ return {strides}; }}
  ES_FN static float {name}(const Args& a, i64 r) {{
{body}  }}
)",
                "name"_a = name, "body"_a = hook.text(),
                "strides"_a = code.arguments.use(kScoreStrides, spec.fusion.anchor, index));
}

}  // namespace

OperandUse AttentionTemplate::operand(const KernelSpec& spec, int index) const {
  // A plan does not know the sequences' lengths. This guess suits windows, and the CPU's blocks of
  // several hundred queries.
  constexpr int kUsualBlocks = 2;
  if (index >= Attend::kBias) return {.other_rows = true};
  const HeadOperand wanted = head_operands(spec)[index];
  return {.width = wanted.width, .other_rows = true, .reads = wanted.streamed ? kUsualBlocks : 1};
}

ResultUse AttentionTemplate::result(const KernelSpec& spec) const {
  return {.width = spec.anchor<Attend>()->result_width()};
}

// A mask's last axis is the keys. The heads' widths size the kernel's arrays.
bool AttentionTemplate::takes_open_extents(const KernelSpec& spec) const {
  const Attend& node = *spec.anchor<Attend>();
  const std::array widths{node.head_dim, node.width, node.packed_width(), node.result_width()};
  return node.has_terms() &&
         std::ranges::none_of(widths, [&](i64 width) { return spec.fusion.is_open(width); });
}

std::string AttentionTemplate::remark(const KernelSpec& spec) const {
  const auto dtype = [&](int index) {
    return to_string(spec.program.node(spec.operand(index)).dtype);
  };
  if (!spec.target.cuda || spec.anchor<Attend>()->pass != Attend::Pass::forward ||
      (dtype(0) == dtype(1) && dtype(1) == dtype(2)))
    return {};
  return format("uses no tensor cores, because q, k and v are {}, {} and {}", dtype(0), dtype(1),
                dtype(2));
}

// Tensor cores take operands that all have one half type. Gradients are float32 whatever they take.
DType AttentionTemplate::multiplied_in(const KernelSpec& spec) {
  const bool forward = spec.anchor<Attend>()->pass == Attend::Pass::forward;
  return product_type(spec.target,
                      spec.program.node(forward ? spec.fusion.anchor : spec.operand(0)).dtype);
}

std::array<HeadOperand, 3> AttentionTemplate::head_operands(const KernelSpec& spec) {
  const Attend& node = *spec.anchor<Attend>();
  const auto wanted = [&](int i, std::string_view name) {
    const bool streamed = i == 1 || (i == 2 && node.pass != Attend::Pass::queries);
    return HeadOperand{name, spec.operand(i), node.operand_widths()[i], multiplied_in(spec),
                       streamed};
  };
  if (node.pass == Attend::Pass::forward)
    return {wanted(0, "Queries"), wanted(1, "Keys"), wanted(2, "Values")};
  HeadOperand statistics = wanted(2, "Statistics");
  statistics.dtype = float32;
  if (node.pass == Attend::Pass::queries) statistics.widest_pass = node.width;
  return {wanted(0, "Own"), wanted(1, "Other"), statistics};
}

const char* AttentionTemplate::pass_name(const Attend& node) {
  constexpr std::array kNames{"ForwardPass", "QueriesPass", "KeysPass"};
  return kNames[static_cast<int>(node.pass)];
}

KernelText AttentionTemplate::common_text(const KernelSpec& spec, KernelContext& code) const {
  const Attend& node = *spec.anchor<Attend>();
  KernelText text;
  for (const HeadOperand& wanted : head_operands(spec)) {
    text.preamble += format("struct {name}Operand {{\n{members}}};\n\n", "name"_a = wanted.name,
                            "members"_a = operand_members(spec, code, wanted));
    text.members += format("  using {name} = {name}Operand;\n", "name"_a = wanted.name);
  }
  const char* sight = !node.causal ? "all" : node.pass == Attend::Pass::keys ? "from" : "up_to";
  text.members += format(
      R"(  static constexpr int kHeads = {heads}, kHeadDim = {head_dim}, kWidth = {width};
  static constexpr int kSplit = {split}, kPacked = {packed}, kResult = {result};
  static constexpr Sight kSight = Sight::{sight};
  static constexpr bool kListed = {listed}, kBiased = {biased}, kDrops = {drops};
  ES_FN static Sequences sequences(const Args& a) {{ return {sequences}; }}
)",
      "heads"_a = node.heads, "head_dim"_a = node.head_dim, "width"_a = node.width,
      "split"_a = node.split(), "packed"_a = node.packed_width(), "result"_a = node.result_width(),
      "sight"_a = sight, "biased"_a = node.bias.has_value(), "drops"_a = node.dropout.has_value(),
      "listed"_a = node.windowed(),
      "sequences"_a = code.arguments.use(kSequences, spec.fusion.anchor));
  if (node.bias) text.members += term_members(spec, code, Attend::kBias, "bias");
  if (node.dropout) text.members += term_members(spec, code, Attend::kDropout, "dropout");
  text.members += epilogue_member(code, Hook::Extent::row);
  return text;
}

std::optional<Followed> through_view(Indexer& indexer, int step, const Gather& view,
                                     const Index& index) {
  const std::optional<Index> here = indexer.reframe(index, view.width);
  return here ? indexer.follow(step, *here) : std::nullopt;
}

}  // namespace espalier::detail::templates

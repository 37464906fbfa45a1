#include "templates/cuda_heads.hpp"

#include "templates/split_k.hpp"

namespace espalier::detail::templates {
namespace {

/// The threads of a warp that share one head of one row. They are few, so that a warp waits for
/// several rows at once.
i64 head_threads(const KernelContext& code, i64 width) {
  const i64 vectors = ceil_pow2(width / code.lanes(width));
  return std::min(vectors, std::clamp<i64>(vectors / 4, 8, 32));
}

/// Each `kKeysPerSplit` keys have a place for every head, which is enough for any tiling: a row has
/// its padded accumulators and its statistics, and a block has at most eight warps.
constexpr ArgumentKind kKeySplits{
    "key_splits", "SplitK", [](Launch& launch, const Node& anchor, const Binding&) {
      const Attend& node = *anchor.as<Attend>();
      const i64 places = node.key_rows * node.heads / kernels::kKeysPerSplit;
      const KSplits& splits = launch.own_splits(
          places * kernels::kMostSplitQueries * (round_up(node.width, 64) + 8), 8 * places);
      return split_k_argument(launch, splits, 0);
    }};

int most_splits(const KernelSpec& spec) {
  return spec.anchor<Attend>()->splits_keys ? kernels::kMostKeySplits : 1;
}

}  // namespace

std::optional<std::string> CudaAttentionTemplate::locator(const KernelSpec& spec,
                                                          KernelContext& code,
                                                          const HeadOperand& operand) {
  int step = operand.step;
  const int lanes = int(16 / size_of(operand.dtype));
  if (operand.width % lanes != 0 || spec.program.node(step).dtype != operand.dtype)
    return std::nullopt;
  Code body("alone");
  Indexer indexer(code, body);
  // Here a row is all the heads.
  const i64 width = spec.anchor<Attend>()->heads * operand.width;
  Index index{.row = {"r"}, .width = width, .column = {"c"}, .lanes = lanes};
  for (; !spec.fusion.loads(step); step = spec.program.steps[step].operands[0]) {
    const Gather* view = spec.program.node(step).as<Gather>();
    const auto source = view ? through_view(indexer, step, *view, index) : std::nullopt;
    if (!source || source->present || source->index.lanes == 0) return std::nullopt;
    index = source->index;
  }
  Code::say(body.root(),
            format("from = {input} + {row} + {column}.at;",
                   "input"_a = code.arguments.use(args::input, step),
                   "row"_a = indexer.row_start(index), "column"_a = index.column.text));
  return body.text(4);
}

std::string CudaAttentionTemplate::operand_members(const KernelSpec& spec, KernelContext& code,
                                                   const HeadOperand& operand) const {
  if (const std::optional<std::string> body = locator(spec, code, operand)) {
    return "  static constexpr bool kDirect = true;\n" +
           hook_member("class Run", "locate(const Args& a, i64 r, Run c, const void*& from)",
                       *body);
  }
  return format(
      R"(  static constexpr bool kDirect = false;
  static constexpr int kGroupSize = {threads};
{prologue})",
      "threads"_a = head_threads(code, operand.widest_pass),
      "prologue"_a = prologue_member(code, operand.step, operand.width, Hook::Extent::row));
}

KernelText CudaAttentionTemplate::text_of(const KernelSpec& spec, KernelContext& code,
                                          std::string template_name, std::string file,
                                          i64 epilogue_width) const {
  const KernelText text = common_text(spec, code);
  return {std::move(template_name), std::move(file),
          format(R"(  static constexpr int kGroupSize = {threads}, kKeySplits = {splits};
  ES_FN static SplitK key_splits(const Args& a) {{ return {memory}; }}
{members})",
                 "threads"_a = head_threads(code, epilogue_width), "splits"_a = most_splits(spec),
                 "memory"_a = code.arguments.use_if(most_splits(spec) > 1, kKeySplits,
                                                    spec.fusion.anchor, "{}"),
                 "members"_a = text.members),
          text.preamble};
}

LaunchShape CudaAttentionTemplate::launch_of(const KernelSpec& spec, i64 rows, i64 warps,
                                             i64 bytes) {
  const i64 heads = spec.anchor<Attend>()->heads;
  return {rows * heads, heads * most_splits(spec), int(32 * warps), std::size_t(bytes),
          spec.fusion.anchor};
}

}  // namespace espalier::detail::templates

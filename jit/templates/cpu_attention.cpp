// Attention and its two backward passes on the CPU: kernels/cpu/attention.hpp.
#include <set>

#include "templates/attention.hpp"
#include "templates/cpu_gemm.hpp"

namespace espalier::detail::templates {
namespace {

/// Writes a function that prefetches what an operand's prologue reads at some of its columns.
class Prefetcher {
 public:
  explicit Prefetcher(KernelContext& kernel) : kernel_(kernel), indexer_(kernel, code_) {}

  std::string text(const HeadOperand& wanted) {
    visit(wanted.step,
          {.row = {"r"}, .width = wanted.width, .column = {"c"}, .lanes = kernel_.style.lanes});
    return code_.text(4);
  }

 private:
  void visit(int step, const Index& index) {
    if (step < 0 || index.lanes == 0 || index.row.text == "0" ||
        !seen_.insert(index_key(step, index)).second)
      return;
    const Node& node = kernel_.program.node(step);
    const auto& operands = kernel_.program.steps[step].operands;
    if (kernel_.fusion.loads(step)) {
      const Var guard = indexer_.both(index.row_guard, index.column_guard);
      Code::say(code_.root(),
                format("{condition}__builtin_prefetch({input} + {row} + {column}.at, 0, 2);",
                       "condition"_a = guard ? format("if ({}) ", guard.text) : "",
                       "input"_a = kernel_.arguments.use(args::input, step),
                       "row"_a = indexer_.row_start(index), "column"_a = index.column.text));
    } else if (node.as<Map>() != nullptr) {
      for (const int operand : operands) visit(operand, index);
    } else if (const Gather* view = node.as<Gather>(); view != nullptr && !view->uniform) {
      if (const auto source = through_view(indexer_, step, *view, index))
        visit(operands[0], source->index);
    }
  }

  KernelContext& kernel_;
  Code code_{"alone"};
  Indexer indexer_;
  std::set<std::string> seen_;
};

class CpuAttention final : public AttentionTemplate {
  bool matches(const KernelSpec& spec) const override { return spec.anchor<Attend>(); }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const Target& target = spec.target;
    const Attend& node = *spec.anchor<Attend>();
    // Three quarters of the registers hold accumulators. What a GEMM takes of a tile stays in L1.
    constexpr i64 kVectors = 3, kTileRows = 64;
    const i64 block_rows = std::min(target.registers / 4, target.lanes);
    const i64 own_tile = kVectors * target.lanes;
    const i64 own = node.operand_widths()[0] + (node.pass == Attend::Pass::queries ? 1 : 0);
    const i64 columns = round_up(own, target.lanes) + round_up(node.result_width(), target.lanes);

    // Own rows and their accumulators stay in L2. The more there are, the less often a tile is
    // staged. A window has few tiles, so there a block takes all the heads, which are adjacent in
    // memory.
    // Narrow heads have little arithmetic for each staged row, and so take more own rows.
    const i64 most = std::max<i64>(384, (34 << 10) / (node.head_dim + node.width));
    const i64 fitting = std::clamp<i64>((96 << 10) / columns, 192, std::min<i64>(most, 1088));
    const i64 rows = (node.windowed() ? 192 : fitting) / own_tile * own_tile;
    const i64 heads = node.windowed() ? node.heads : 1;
    // An odd head size would pair its last column with padding, which may hold a NaN.
    const bool paired = multiplied_in(spec) == bfloat16 && (node.head_dim | node.width) % 2 == 0;
    // This bounds the size of `StreamedTile`, whose rows have up to 32 floats of padding. The
    // kernel asserts that it does.
    const i64 tile =
        (paired ? 2 * kTileRows : kTileRows + 1) * (node.packed_width() + 32 + own_tile) +
        node.packed_width() + 32 + 2 * own_tile * (node.has_terms() ? kTileRows : 1);
    const i64 floats = round_up(tile + target.lanes * columns + (columns + 2) * rows, 16);
    LaunchShape shape{rows * node.heads, node.heads / heads, 1,
                      static_cast<std::size_t>(floats) * 4};
    if (!node.windowed()) shape.ragged = spec.fusion.anchor;
    return {{shape, parameters(pass_name(node), float_terms(paired ? bfloat16 : float32), rows,
                               kTileRows, block_rows, kVectors, heads)}};
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    const KernelText text = common_text(spec, code);
    return {"Attention", "cpu/attention.hpp",
            format("  static constexpr int kScratchBytes = {bytes};\n{members}",
                   "bytes"_a = tiling.shape.scratch_bytes, "members"_a = text.members),
            text.preamble};
  }

  std::string operand_members(const KernelSpec&, KernelContext& code,
                              const HeadOperand& operand) const override {
    std::string members = prologue_member(code, operand.step, operand.width, Hook::Extent::row);
    if (!operand.streamed) return members;
    return members + format("  static constexpr int kColumns = {};\n", operand.width) +
           hook_member("class Run", "expect(const Args& a, i64 r, Run c)",
                       Prefetcher(code).text(operand));
  }
};

}  // namespace

const KernelTemplate& cpu_attention() { return *new CpuAttention; }

}  // namespace espalier::detail::templates

#include "codegen/fused_mlp.hpp"

#include <algorithm>

#include "codegen/product_tiling.hpp"

namespace espalier::detail::codegen {
namespace {

constexpr i64 kRows = 128, kSlab = 32, kRun = 8;
/// A warp's rows of the source and of the results are all in its registers.
constexpr i64 kWidestEnd = 128;
/// One block does the whole hidden layer, however few the rows are.
constexpr i64 kWidestHidden = 512;

DType operands_of(const Program& program, int step, const Target& target) {
  const auto [source, weight, unused] = program.steps[step].operands;
  return operand_type(target, *program.node(step).as<GatherGemm>(), program.node(source).dtype,
                      program.node(weight).dtype);
}

}  // namespace

bool suits_fused_mlp(const Program& program, const Fusion& fusion, const Target& target) {
  const GatherGemm& up = *program.node(fusion.anchor).as<GatherGemm>();
  const GatherGemm& down = *program.node(fusion.chained_gemms.front()).as<GatherGemm>();
  const DType operands = operands_of(program, fusion.anchor, target);
  const KernelContext kernel{program, fusion, target};
  // Lanes divide the width, so the last test asks for all three in whole runs.
  return target.architecture >= 80 && size_of(operands) == 2 && !up.semi_structured &&
         !down.semi_structured &&
         operands == operands_of(program, fusion.chained_gemms.front(), target) &&
         std::max(up.source_width, down.width) <= kWidestEnd && up.width <= kWidestHidden &&
         kernel.lanes(up.source_width | up.width | down.width) == kRun;
}

Parts fused_mlp_parts(KernelContext& kernel) {
  const Program& program = kernel.program;
  const int first = kernel.fusion.anchor, second = kernel.fusion.chained_gemms.front();
  const GatherGemm& down = *program.node(second).as<GatherGemm>();
  const i64 in = program.node(first).as<GatherGemm>()->source_width, hidden = down.source_width;
  const DType operands = operands_of(program, first, kernel.target);
  const auto weight = [&](std::string_view name, int step, i64 block_n, i64 block_k) {
    return str("  ES_FN static const void* ", name, "(const Args& a) { return ",
               kernel.weight(step, {block_n, round_up(block_k, kSlab), 1, operands}), "; }\n");
  };
  std::string members = str(constant("kIn", in), constant("kHidden", hidden),
                            constant("kOut", down.width), flag("kOrdered", false),
                            "  ES_FN static Operands operands(const Args&) { return {}; }\n");
  members += weight("up", first, kSlab, in);
  members += weight("down", second, down.width, hidden);

  Hook prologue(kernel, Hook::Extent::row), activation(kernel, Hook::Extent::window);
  prologue.stage(program.steps[first].operands[0], in);
  activation.stage(program.steps[second].operands[0], hidden);
  members +=
      str(member("class Row, class Sink",
                 "prologue(const Args& a, i64 r, const Row& row, Sink staged)", prologue.text()),
          member("class Row, class Accumulators, class Sink",
                 "activate(const Args& a, i64 r, const Row& row, Accumulators acc, Sink staged)",
                 activation.text()),
          member("class Row, class Accumulators",
                 "epilogue(const Args& a, i64 r, const Row& row, Accumulators acc)",
                 results_of(kernel, Hook::Extent::row)));

  // A second fragment halves the reads of shared memory, if the registers can hold it.
  const i64 fragments = in / 2 + down.width <= 96 ? 2 : 1;
  const i64 slabs = 2 * kSlab * (round_up(in, kSlab) + down.width) * i64(size_of(operands));
  const i64 bytes = std::max(slabs, 4 * kRows * round_up(down.width, 32)) + 4 * kRows;
  const std::vector parameters{kRows, fragments, ceil_pow2(down.width / kRun), bytes};
  return {"FusedMlp",
          "fused_mlp",
          {{kRows, 1, int(2 * kRows / fragments), std::size_t(bytes)},
           str(type_name(operands), ", ", join(parameters))},
          members};
}

}  // namespace espalier::detail::codegen

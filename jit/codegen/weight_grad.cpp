#include "codegen/weight_grad.hpp"

#include <algorithm>

#include "codegen/product_tiling.hpp"

namespace espalier::detail::codegen {
namespace {

using Part = Binding::Part;

/// See `WeightGradTiles` in kernels/weight_grad.hpp.
struct WeightGradShape {
  i64 outs, ins, taps, alignment;

  /// The most tiles across the inputs that one tile of outputs needs.
  i64 across(const GatherGemm& gemm) const {
    const i64 each_out = gemm.width / gemm.groups, each_in = gemm.source_width / gemm.groups;
    i64 most = 1;
    for (i64 first = 0; first < gemm.width; first += outs) {
      const i64 from = first / each_out * each_in / alignment * alignment;
      const i64 to = ceil_div(std::min(first + outs, gemm.width), each_out) * each_in;
      most = std::max(most, ceil_div(to - from, ins));
    }
    return most;
  }
  i64 blocks(const GatherGemm& gemm) const {
    return ceil_div(gemm.width, outs) * across(gemm) * ceil_div(gemm.taps(), taps);
  }
  std::string type(const GatherGemm& gemm) const {
    return str("WeightGradTiles<Statement, ", outs, ", ", ins, ", ", taps, ", ", alignment, ", ",
               across(gemm), ">");
  }
};

/// A multiple of `step`, up to `most`, that covers `width` in as few and as even parts as can be.
i64 even_part(i64 width, i64 step, i64 most) {
  return round_up(ceil_div(width, ceil_div(width, most / step * step)), step);
}

Tiling tile_cpu_weight_grad(const Target& target, const GatherGemm& gemm) {
  constexpr i64 kTileRows = 1024, kMostTaps = 32;
  // A convolution's rows are scattered, and fewer of them fit in L1 without evicting each other.
  const i64 batch = gemm.taps() > 1 ? 32 : 64;
  const i64 each_out = gemm.width / gemm.groups, each_in = gemm.source_width / gemm.groups;
  // The sums of all of a block's taps should stay in L2.
  const i64 widest = target.widest_weight_grad() / (gemm.taps() > 1 ? 2 : 1);
  const i64 vectors = ceil_div(each_in, target.lanes),
            most_vectors = target.registers >= 32 ? 4 : 2;
  const i64 block_vectors = ceil_div(vectors, ceil_div(vectors, most_vectors));
  const i64 block_outs = std::min<i64>((target.registers - 1) / block_vectors - 1, 8);
  const WeightGradShape shape{even_part(each_out, target.lanes, widest),
                              even_part(each_in, block_vectors * target.lanes, widest),
                              ceil_div(gemm.taps(), ceil_div(gemm.taps(), kMostTaps)),
                              target.lanes};
  const i64 floats = shape.taps * shape.outs * shape.ins + batch * (shape.outs + shape.ins + 32);
  return {
      {1, shape.blocks(gemm), 1, std::size_t(4 * floats + 8 * (kTileRows + batch) + 16 * batch)},
      str(shape.type(gemm), ", ", kTileRows, ", ", batch, ", ", block_outs, ", ", block_vectors)};
}

Tiling tile_cuda_weight_grad(const Target& target, const GatherGemm& gemm, DType dtype) {
  constexpr int kThreads = 128, kRound = 1024;
  const auto side = [&](i64 width, i64 most) {
    const i64 each = width / gemm.groups;
    return each <= 32 ? 32 : each <= 64 || round_up(each, 128) > round_up(each, 64) ? 64 : most;
  };
  const bool halves = dtype != float32;
  const WeightGradShape shape{side(gemm.width, 128), side(gemm.source_width, halves ? 128 : 64), 1,
                              8};
  const i64 block_k = halves ? 32 : 16, stages = target.architecture >= 80 ? 3 : 2;
  const i64 bytes =
      stages * block_k * ((shape.outs + shape.ins) * i64(size_of(dtype)) + 32) + 8 * kRound + 128;
  return {{1, shape.blocks(gemm), kThreads, std::size_t(bytes)},
          str(shape.type(gemm), ", ", type_name(dtype), ", ", kRound, ", ", block_k, ", ", stages,
              ", ", bytes)};
}

/// The tensors whose row r a prologue reads for its own.
std::vector<int> streams_of(const KernelContext& kernel, int operand) {
  std::vector<int> steps{operand}, streams;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Node& node = kernel.program.node(steps[i]);
    if (std::ranges::binary_search(kernel.fusion.loaded, steps[i])) {
      streams.push_back(steps[i]);
    } else if (node.as<Map>() != nullptr) {
      for (const int below : kernel.program.steps[steps[i]].operands) {
        if (below >= 0 && std::ranges::count(steps, below) == 0) steps.push_back(below);
      }
    }
  }
  return streams;
}

/// One operand, as a struct of the statement.
std::string side_of(KernelContext& kernel, std::string_view name, int operand, i64 width,
                    DType dtype) {
  const bool stored = std::ranges::binary_search(kernel.fusion.loaded, operand) &&
                      kernel.program.node(operand).dtype == dtype;
  Hook prologue(kernel, Hook::Extent::window);
  prologue.stage(operand, width);
  std::string text = str(
      "  struct ", name, " {\n", constant("kWidth", width), constant("kRun", kernel.lanes(width)),
      flag("kStored", stored), "  ES_FN static const void* stored(const Args& a) { return ",
      stored ? kernel.arguments.use({operand, Part::input}) : "nullptr", "; }\n",
      member("class Row, class Sink", "prologue(const Args& a, i64 r, const Row& row, Sink staged)",
             prologue.text()));
  if (!kernel.target.cuda) {
    text += "  template <class F>\n  ES_FN static void streams(const Args& a, F f) {\n";
    for (const int step : streams_of(kernel, operand))
      text += str("    f(", kernel.arguments.use({step, Part::input}), ");\n");
    text += "  }\n";
  }
  return text + "  };\n";
}

}  // namespace

Parts weight_grad_parts(KernelContext& kernel, const WeightGrad& node) {
  const GatherGemm& gemm = node.gemm;
  const int step = kernel.fusion.anchor;
  const int source = kernel.program.steps[step].operands[0],
            gradient = kernel.program.steps[step].operands[1];
  const DType given = kernel.program.node(source).dtype;
  const DType dtype = given == kernel.program.node(gradient).dtype
                          ? tensor_core_type(kernel.target, given)
                          : float32;
  const Tiling tiling = kernel.target.cuda ? tile_cuda_weight_grad(kernel.target, gemm, dtype)
                                           : tile_cpu_weight_grad(kernel.target, gemm);
  const bool gathers = gemm.rows != nullptr, ordered = gathers && gemm.rows->ordered;
  const std::vector tables{kernel.arguments.use({step, Part::count}),
                           gathers ? kernel.arguments.use({step, Part::sources}) : "nullptr",
                           ordered ? kernel.arguments.use({step, Part::order}) : "nullptr",
                           kernel.arguments.use({step, Part::output})};
  std::string members = str(constant("kTaps", gemm.taps()), constant("kGroups", gemm.groups),
                            flag("kGathers", gathers), flag("kOrdered", ordered),
                            "  ES_FN static WeightGradOperands operands(const Args& a) { return {",
                            join(tables), "}; }\n");
  members += side_of(kernel, "Source", source, gemm.source_width, dtype);
  members += side_of(kernel, "Gradient", gradient, gemm.width, dtype);
  return {"WeightGrad", "weight_grad", tiling, members};
}

}  // namespace espalier::detail::codegen

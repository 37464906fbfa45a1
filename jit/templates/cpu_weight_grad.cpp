// A weight's gradient on the CPU: kernels/cpu/weight_grad.hpp.
#include "templates/cpu_gemm.hpp"
#include "templates/weight_grad.hpp"

namespace espalier::detail::templates {
namespace {

class CpuWeightGrad final : public WeightGradTemplate {
 public:
  CpuWeightGrad() : WeightGradTemplate(256) {}

 private:
  static constexpr i64 kTileRows = 1024, kMostTaps = 32, kOpenTile = 128;

  /// A multiple of `step`, up to `most`, that covers `width` in as few and as even parts as can be.
  static i64 even_part(i64 width, i64 step, i64 most) {
    return round_up(ceil_div(width, ceil_div(width, most / step * step)), step);
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext&) const override {
    const Target& target = spec.target;
    const GatherGemm& gemm = spec.anchor<WeightGrad>()->gemm;
    const bool paired = multiplied_in(spec) == bfloat16;
    // A convolution's rows are scattered, and fewer of them fit in L1 without evicting each other.
    const i64 batch = (gemm.taps() > 1 ? 32 : 64) * (paired ? 2 : 1);
    const auto in_group = [&](i64 width) {
      return spec.fusion.is_open(width) ? kOpenTile : width / gemm.groups;
    };
    const i64 each_out = in_group(gemm.width), each_in = in_group(gemm.source_width);
    // The accumulators of all of a block's taps should stay in L2.
    const i64 widest = widest_tile_ / (gemm.taps() > 1 ? 2 : 1);
    const i64 vectors = ceil_div(each_in, target.lanes);
    const i64 most_vectors = target.registers >= 32 ? 4 : 2;
    const i64 block_vectors = ceil_div(vectors, ceil_div(vectors, most_vectors));
    const i64 block_outs = std::min<i64>((target.registers - 1) / block_vectors - 1, 8);
    const WeightGradTile tile{even_part(each_out, target.lanes, widest),
                              even_part(each_in, block_vectors * target.lanes, widest),
                              ceil_div(gemm.taps(), ceil_div(gemm.taps(), kMostTaps)),
                              target.lanes};
    // The size of the kernel's `Scratch`: each operand stages two spare rows, and pads each row
    // by 16.
    const i64 floats = tile.taps * tile.outs * tile.ins + (batch + 2) * (tile.outs + tile.ins + 32);
    const std::size_t bytes = 4 * floats + 8 * (kTileRows + batch) + 16 * batch;
    return {{{1, tile.blocks(gemm), 1, bytes},
             parameters(tile.type(spec), float_terms(multiplied_in(spec)), kTileRows, batch,
                        block_outs, block_vectors)}};
  }

  KernelText write(const KernelSpec& spec, const Tiling&, KernelContext& code) const override {
    return {"WeightGrad", "cpu/weight_grad.hpp", members(spec, code)};
  }
};

}  // namespace

const KernelTemplate& cpu_weight_grad() { return *new CpuWeightGrad; }

}  // namespace espalier::detail::templates

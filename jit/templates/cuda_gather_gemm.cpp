// Convolutions and linear layers on a GPU: kernels/cuda/gather_gemm.cuh, which explains the kernel.
// This file chooses its tiles.
#include <cmath>

#include "templates/cuda_gemm.hpp"
#include "templates/split_k.hpp"

namespace espalier::detail::templates {
namespace {

constexpr ArgumentKind kSplitK{"split_k", "SplitK",
                               [](Launch& launch, const Node&, const Binding&) {
                                 const KSplits& splits = launch.k_splits();
                                 return split_k_argument(launch, splits, splits.count);
                               }};

/// The tilings that suit one GEMM. Its widths fix `block_n`, and what remains to choose is the
/// tile's height, `block_k`, the depth of the pipeline, and the number of warps.
class GemmTilings {
 public:
  GemmTilings(const KernelSpec& spec, const KernelContext& code)
      : target_(spec.target),
        gemm_(*spec.anchor<GatherGemm>()),
        operands_(operand_type(spec.program, spec.fusion.anchor, spec.target)),
        in_lanes_(code.lanes(gemm_.source_width)),
        out_lanes_(code.lanes(gemm_.width)) {}

  /// The cheapest tile for each row class, the best of a few other heights and depths, and the
  /// usual one with twice the warps. The tuner times these.
  std::vector<Tiling> list() const {
    struct Candidate {
      Tile tile;
      Tiling tiling;
    };
    std::vector<Candidate> all, chosen;
    for (const Tile& tile : fitting()) all.push_back({tile, tiling(tile)});
    const auto take = [&](const Candidate& candidate) {
      const auto alike = [&](const Candidate& other) {
        return other.tile.rows == candidate.tile.rows &&
               other.tile.block_k == candidate.tile.block_k;
      };
      if (chosen.size() < kMostTiles && std::ranges::none_of(chosen, alike))
        chosen.push_back(candidate);
    };
    for (int size = kRowClasses - 1; size >= 0; --size) {
      take(std::ranges::min(all, {},
                            [&](const Candidate& each) { return each.tiling.costs[size]; }));
    }
    std::ranges::stable_sort(all, {},
                             [](const Candidate& each) { return each.tiling.costs.back(); });
    std::ranges::for_each(all, take);

    std::vector<Tiling> tilings;
    tilings.reserve(chosen.size() + 1);
    for (const Candidate& candidate : chosen) tilings.push_back(candidate.tiling);
    const Tile usual = chosen.front().tile, other = with_more_warps(usual);
    if (other.warps_m != usual.warps_m) tilings.push_back(tiling(other));
    return tilings;
  }

 private:
  struct Tile {
    i64 rows, block_k, stages;
    /// Warps along the rows.
    i64 warps_m;
  };

  static constexpr std::size_t kMostTiles = 4;
  static constexpr i64 kWarp = CudaGemmTemplate::kWarp, kMostWarps = 8, kMaxKSplits = 16;
  /// What the driver keeps of a multiprocessor's shared memory for each block.
  static constexpr i64 kReservedBytes = 1024;

  /// All tiles that fit in shared memory, with the deeper pipelines first.
  std::vector<Tile> fitting() const {
    // Without `cp.async` only one step is ever in flight.
    const bool asynchronous = target_.architecture >= 80;
    const i64 max_block_k =
        CudaGemmTemplate::widest_block_k(in_, in_lanes_, element_, min_block_k_);
    std::vector<Tile> tiles;
    for (const i64 rows : {128, 64, 32}) {
      // A warp takes at most 64 rows, and a block has four warps if its tile is large enough.
      const i64 warps_m = std::max(
          rows / 64, std::min(rows / kernels::kFragmentRows, ceil_pow2(ceil_div(4, warps_n_))));
      for (i64 block_k = max_block_k; block_k >= min_block_k_; block_k /= 2) {
        const i64 most = !asynchronous ? 2 : block_k * element_ == 128 ? 3 : 4;
        for (i64 stages = most; stages >= (asynchronous ? 3 : 2); --stages) {
          const Tile tile{rows, block_k, stages, warps_m};
          if (warps_m * warps_n_ > kMostWarps || shared_bytes(tile) > target_.shared_bytes)
            continue;
          tiles.push_back(leaves_room(tile) ? tile : with_more_warps(tile));
        }
      }
    }
    return tiles;
  }

  /// Whether a second block fits on the multiprocessor.
  bool leaves_room(const Tile& tile) const {
    return 2 * shared_bytes(tile) + kReservedBytes <= target_.shared_bytes;
  }

  /// Twice the warps, if there can be. They hide more latency, but read shared memory more often.
  Tile with_more_warps(Tile tile) const {
    const i64 warps_m = 2 * tile.warps_m;
    if (warps_m * warps_n_ <= kMostWarps && warps_m * kernels::kFragmentRows <= tile.rows)
      tile.warps_m = warps_m;
    return tile;
  }

  /// Of one step. A compressed 2:4 weight keeps half of its elements, with two bits of metadata for
  /// each, which makes 9/16 of the bytes.
  i64 weight_bytes(const Tile& tile) const {
    return block_n_ * tile.block_k * element_ * (compressed_ ? 9 : 16) / 16;
  }

  i64 shared_bytes(const Tile& tile) const {
    const i64 stage = tile.rows * tile.block_k * element_ + weight_bytes(tile);
    return kernels::GemmLayout(tile.rows, accumulator_columns_, gemm_.taps(), tile.stages * stage,
                               passes_ == 1 && band_groups_ == 1)
        .bytes;
  }

  /// A tile that streams n times the bytes of its accumulators takes about n / s + s with s splits,
  /// since the last block reads the accumulators of each. Half of the taps are taken to be present.
  int max_k_splits(const Tile& tile) const {
    const i64 streamed =
        ceil_div(gemm_.taps(), 2) * passes_ * in_ * (tile.rows + block_n_) * element_;
    const double ratio =
        double(streamed) / kernels::accumulator_bytes(tile.rows, accumulator_columns_);
    return int(std::clamp(i64(std::sqrt(ratio)), i64{1}, kMaxKSplits));
  }

  Tiling tiling(const Tile& tile) const {
    const char* name = compressed_     ? "SparseMmaAtom"
                       : element_ == 1 ? "Int8MmaAtom"
                       : tensor_cores_ ? "HalfMmaAtom"
                                       : "FmaAtom";
    const std::string atom = format(
        "{name}<Stage<{type}, {rows}, {block_n}, {block_k}, {weights}>, {warps_m}, {warps_n}>",
        "name"_a = name, "type"_a = type_name(operands_), "rows"_a = tile.rows,
        "block_n"_a = block_n_, "block_k"_a = tile.block_k, "weights"_a = weight_bytes(tile),
        "warps_m"_a = tile.warps_m, "warps_n"_a = warps_n_);
    const i64 threads =
        CudaGemmTemplate::epilogue_threads(std::min(accumulator_columns_, gemm_.width), out_lanes_);
    const GemmTile modelled{
        .atom = compressed_     ? MmaAtom::semi_structured
                : element_ == 1 ? MmaAtom::int8
                : tf32_         ? MmaAtom::tf32
                : tensor_cores_ ? MmaAtom::half
                                : MmaAtom::fma,
        .element_bytes = element_,
        .shape = {tile.rows, bands_ / passes_ * ceil_div(out_, block_n_),
                  int(kWarp * tile.warps_m * warps_n_), std::size_t(shared_bytes(tile))},
        .block_n = block_n_,
        .padded_k = passes_ * round_up(in_, tile.block_k),
        .block_k = tile.block_k,
        .stages = tile.stages,
        .atoms_m = tile.warps_m,
        .atoms_n = warps_n_,
        .split = {max_k_splits(tile), tile.rows * accumulator_columns_}};
    return {.shape = modelled.shape,
            .parameters = parameters(atom, tile.stages, in_lanes_, threads, band_groups_),
            .packing = {block_n_, round_up(in_, tile.block_k), bands_, operands_,
                        element_ == 1 ? 16 : 0, compressed_, tf32_},
            .split = modelled.split,
            .costs = gemm_costs(target_, gemm_, modelled)};
  }

  const Target& target_;
  const GatherGemm& gemm_;
  DType operands_;
  /// What a thread of the prologue and of the epilogue takes at a time.
  int in_lanes_, out_lanes_;
  bool tf32_ = uses_tf32(gemm_, operands_, target_), tensor_cores_ = operands_ != float32 || tf32_;
  i64 element_ = i64(size_of(operands_));
  bool compressed_ = gemm_.semi_structured && element_ == 2 && target_.architecture >= 80;
  /// The inputs of one `mma`, or as many bytes of floats.
  i64 min_block_k_ = compressed_ ? 32 : 32 / element_;
  /// Bands start on whole 16-byte chunks. Tensor cores do a narrow band's padding for nothing.
  i64 bands_ =
      count_bands(gemm_, tensor_cores_ ? 32 : 16, tensor_cores_ ? 32 : 16, element_ == 1 ? 16 : 8);
  i64 band_groups_ = groups_in_band(gemm_, bands_, operands_);
  i64 in_ = gemm_.source_width / bands_, out_ = gemm_.width / bands_;
  /// A block that holds whole rows does all of their bands, in a pass for each.
  bool whole_rows_ = gemm_.width <= CudaGemmTemplate::kWidestResult;
  i64 passes_ = whole_rows_ ? bands_ : 1;
  /// A wider row is divided evenly among blocks of up to 128 columns.
  i64 columns_ = whole_rows_ ? out_ : ceil_div(out_, ceil_div(out_, 128));
  /// Warps along the columns. Registers allow a warp 64 by 64 accumulators, or with FMAs 64 by 32.
  i64 warps_n_ = ceil_div(columns_, tensor_cores_ ? 64 : 32);
  i64 block_n_ = round_up(columns_, 16 * warps_n_);
  /// The columns of a block's accumulators in shared memory.
  i64 accumulator_columns_ = passes_ > 1 ? gemm_.width : block_n_;
};

class CudaGatherGemm final : public CudaGemmTemplate {
  bool matches(const KernelSpec& spec) const override {
    return spec.anchor<GatherGemm>() && !spec.anchor<GatherGemm>()->depthwise();
  }

  std::vector<Tiling> tilings(const KernelSpec& spec, KernelContext& code) const override {
    return mma_gemm_tilings(spec, code);
  }

  std::string remark(const KernelSpec& spec) const override {
    const DType source = spec.program.node(spec.operand(0)).dtype,
                weight = spec.program.node(spec.operand(1)).dtype;
    if (source == weight || !is_floating(source) ||
        uses_tf32(*spec.anchor<GatherGemm>(), float32, spec.target))
      return {};
    return format("uses no tensor cores, because it multiplies {} by {}", to_string(source),
                  to_string(weight));
  }

  KernelText write(const KernelSpec& spec, const Tiling& tiling,
                   KernelContext& code) const override {
    const std::string split_k = code.arguments.use_if(tiling.split.k_splits > 1, kSplitK,
                                                      spec.fusion.anchor, "{nullptr, nullptr, 1}");
    return {"GatherGemm", "cuda/gather_gemm.cuh",
            format(R"(  static constexpr bool kWholeRows = {whole_rows}, kLightPrologue = {light};
  ES_FN static SplitK split_k(const Args& a) {{ return {split_k}; }}
{members})",
                   "whole_rows"_a = tiling.shape.column_blocks == 1,
                   "light"_a = is_light(spec, spec.operand(0)), "split_k"_a = split_k,
                   "members"_a = members(spec, tiling, code))};
  }
};

}  // namespace

std::vector<Tiling> mma_gemm_tilings(const KernelSpec& spec, const KernelContext& code) {
  return GemmTilings(spec, code).list();
}

const KernelTemplate& cuda_gather_gemm() { return *new CudaGatherGemm; }

}  // namespace espalier::detail::templates

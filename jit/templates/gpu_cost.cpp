#include "templates/gpu_cost.hpp"

#include <cmath>

#include "kernels/cuda/shared_memory.hpp"

namespace espalier::detail::templates {
namespace {

/// For one multiprocessor in one cycle: multiply-adds in a half type and in float32, and bytes from
/// L2 and from DRAM.
struct Rates {
  double half, fma, l2, dram;
};

/// `mma.sync` reaches about 63% of the rate of `wgmma`.
constexpr double kWgmmaRate = 2048, kHopperMmaRate = 0.63 * kWgmmaRate;
constexpr double kSharedRate = 128, kLatency = 700, kLaunch = 5'000;

Rates rates_of(const Target& target) {
  if (target.architecture < 80) return {512, 64, 16, 5};     // T4
  if (target.architecture == 80) return {1024, 64, 32, 10};  // A100
  if (target.architecture >= 90 && target.architecture < 120) return {kHopperMmaRate, 128, 32, 14};
  return {256, 128, 16, 4};  // GeForce, which halves its rate with float32 accumulators.
}

double rate_of(MmaAtom atom, const Rates& rates) {
  switch (atom) {
    case MmaAtom::fma: return rates.fma;
    case MmaAtom::tf32: return rates.half / 2;
    case MmaAtom::half: return rates.half;
    case MmaAtom::wgmma: return kWgmmaRate;
    default: return 2 * rates.half;
  }
}

/// The taps that at least one of `together` adjacent positions has, on average. Counting them would
/// need a wait, so this is a fit to voxelised surfaces, whose rows have the taps of one and a half
/// planes through the kernel. Sorting gives adjacent rows like taps, the more so the more rows
/// there are.
double expected_taps(const ir::GatherGemm& gemm, i64 rows, i64 together) {
  const auto taps = double(gemm.taps());
  if (!gemm.rows || !gemm.rows->partial || taps == 1) return taps;
  if (gemm.rows->kind == ir::Relation::Kind::segments) return double(gemm.rows->span);
  const double present = std::min(1.5 * std::cbrt(taps * taps), taps);
  if (together == 1) return present;
  const double groups = gemm.rows->ordered ? double(ceil_div(rows, together)) : 1;
  const double mixed = std::max(1 - std::log2(groups) / (3.2 * std::log2(taps)), 0.1);
  return present + mixed * (taps - present);
}

double gemm_cycles(const Target& target, const ir::GatherGemm& gemm, const GemmTile& tile,
                   i64 rows) {
  const bool wgmma = tile.atom == MmaAtom::wgmma;
  const i64 tiles = ceil_div(rows, tile.shape.rows) * tile.shape.column_blocks;
  const i64 splits = k_splits_for(target, tile.split, tiles);
  const auto m = double(tile.shape.rows), n = double(tile.block_n);
  const auto element = double(tile.element_bytes);
  const auto inputs = [&](i64 together) {
    return expected_taps(gemm, rows, together) * double(tile.padded_k) / double(splits);
  };
  // A block loads the weights of all its tile's taps, but only the rows that are present.
  const double streamed = inputs(tile.shape.rows), gathered = inputs(1);
  const double multiplied = inputs(wgmma ? kernels::kWgmmaRows : kernels::kFragmentRows);
  // A row's part of a step fills at least two sectors, as far as L2's rate goes.
  const double row_bytes = std::max(element, 64.0 / double(tile.block_k));
  const double partials = splits > 1 ? 8 * m * n : 0;
  const double steps = streamed / double(tile.block_k);
  const BlockWork work{
      .atom = tile.atom,
      .multiply_adds = m * n * multiplied,
      .shared_bytes =
          element * multiplied * (m * double(tile.atoms_n) + n * double(tile.atoms_m)) + 8 * m * n,
      .loaded_bytes = row_bytes * gathered * m + element * (streamed + m) * n + partials,
      // The one producer of a wgmma block issues about 100 dependent instructions for each step.
      .issue_cycles = steps * (wgmma ? 400 : 0.4 * tile.shape.threads),
      // The map, the first stage and the epilogue wait. So does each step, for its barrier.
      .waits = 4 + double(splits - 1) + steps * (wgmma ? 0 : 0.25 / double(tile.stages - 1)),
      // The two consumers of a wgmma block take turns, as two blocks would.
      .resident = wgmma ? 2 : resident_blocks(target, tile.shape, tile.shape.rows * tile.block_n)};
  return launch_cycles(target, work, tiles * splits);
}

}  // namespace

i64 resident_blocks(const Target& target, const LaunchShape& shape, i64 accumulators) {
  // The driver keeps some shared memory for each block, and a thread has addresses and fragments.
  constexpr i64 kReservedBytes = 1024, kRegisters = 65'536, kOtherRegisters = 72;
  return std::max<i64>(1, std::min((target.shared_bytes + kReservedBytes) /
                                       i64(shape.scratch_bytes + kReservedBytes),
                                   kRegisters / (accumulators + kOtherRegisters * shape.threads)));
}

double launch_cycles(const Target& target, const BlockWork& work, i64 blocks) {
  const Rates rates = rates_of(target);
  // These overlap, but not perfectly: this is more than the largest and less than their sum.
  const double busy =
      std::hypot(std::hypot(work.multiply_adds / rate_of(work.atom, rates), work.issue_cycles),
                 work.shared_bytes / kSharedRate, work.loaded_bytes / rates.l2);
  const auto wave = [&](i64 count) {
    return count == 0 ? 0 : std::max(double(count) * busy, busy + work.waits * kLatency);
  };
  const i64 own = ceil_div(blocks, target.multiprocessors), waves = own / work.resident;
  return kLaunch + double(waves) * wave(work.resident) + wave(own % work.resident);
}

i64 k_splits_for(const Target& target, const SplitLimit& limit, i64 tiles) {
  // Most tilings fit two blocks on a multiprocessor.
  return std::clamp<i64>(i64{2} * target.multiprocessors / tiles, 1, limit.k_splits);
}

PerRowClass<double> gemm_costs(const Target& target, const ir::GatherGemm& gemm,
                               const GemmTile& tile) {
  return mean_costs([&](i64 rows) { return gemm_cycles(target, gemm, tile, rows); });
}

bool prefers_gather_scatter(const Target& target, const ir::GatherGemm& gemm, DType operands,
                            i64 rows) {
  // Listing the pairs takes a few launches and a wait.
  constexpr double kListing = 60'000;
  constexpr i64 kMostPairBytes = i64{1} << 30;
  const int size = row_class(rows);
  if (!target.cuda || gemm.groups > 1 || gemm.rows->kind != ir::Relation::Kind::table ||
      size == kRowClasses - 1 ||
      kRowClassEnds[size] * gemm.taps() * gemm.width * 4 > kMostPairBytes)
    return false;

  const i64 element = i64(size_of(operands)), block_n = std::min<i64>(gemm.width, 128);
  const GemmTile tile{.atom = operands != float32 ? (target.wgmma ? MmaAtom::wgmma : MmaAtom::half)
                              : gemm.tf32         ? MmaAtom::tf32
                                                  : MmaAtom::fma,
                      .element_bytes = element,
                      .shape = {64, ceil_div(gemm.width, block_n), 128, 48 << 10},
                      .block_n = block_n,
                      .padded_k = gemm.source_width,
                      .block_k = 64 / element,
                      .stages = 4,
                      .atoms_m = 2,
                      .atoms_n = 2,
                      .split = {.k_splits = operands != float32 && target.wgmma ? 1 : 16}};
  const double implicit =
      mean_cost(size, [&](i64 count) { return gemm_cycles(target, gemm, tile, count); });
  const double by_pairs = mean_cost(size, [&](i64 count) {
    const double pairs = double(count) * expected_taps(gemm, count, 1);
    const double stored_and_loaded = 8 * pairs * double(gemm.width);
    return kListing +
           gemm_cycles(target, {nullptr, gemm.width, gemm.source_width}, tile, i64(pairs)) +
           kLaunch + stored_and_loaded / (rates_of(target).dram * target.multiprocessors);
  });
  return by_pairs < kWorthChanging * implicit;
}

}  // namespace espalier::detail::templates

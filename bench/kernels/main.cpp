// Counts what the workloads' CUDA kernels do, and holds them to their limits.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "attention.hpp"
#include "counts.hpp"
#include "fused_mlps.hpp"
#include "geometry.hpp"
#include "gradients.hpp"
#include "launches.hpp"
#include "options.hpp"
#include "products.hpp"
#include "ptxas.hpp"
#include "runtime/execute.hpp"
#include "runtime/tuner.hpp"
#include "wgmma.hpp"

namespace bench {
namespace {

constexpr int kCountedResolution = 14;
constexpr double kMaxTraffic = 1.05, kMinSectorUse = 0.95;
/// For 8 elements in float16. An H100 issues about 300 while it loads and stores them, and ptxas
/// removes a tenth of the PTX.
constexpr double kMaxHalfInstructions = 300;

struct Family {
  std::string name;
  Statement (*make)(Operands&, int channels);
  std::vector<int> widths;
};

const std::vector<Family> kFamilies{
    {"adaln", adaln, {64, 128, 1536}},
    {"norm_silu", norm_silu, {64, 128, 1536}},
};

constexpr const char* kHeading = R"(
kernel    width dtype   launches compulsory requested sectors conflicts instructions   sm_80   sm_90)";

constexpr const char* kLegend = R"(
compulsory    bytes of the input, the weight and the result, once each
requested     global loads and stores over that, leaving out per-item and per-channel operands
sectors       the share of each 32-byte sector that those requests use
conflicts     extra passes over shared memory's banks
instructions  PTX instructions, once for each warp
sm_80, sm_90  registers per thread / bytes spilled, from ptxas)";

/// Prints a line of the table, and returns whether the kernel is within its limits.
bool report(const Standin& standin, const Family& family, const Statement& statement) {
  const Counts counts = count(standin, statement);
  const std::string source = es::source(statement.build());
  const Resources sm_80 = resources_of(source, 80), sm_90 = resources_of(source, 90);

  std::string faults;
  if (counts.traffic() > kMaxTraffic) faults += "  TOO MANY BYTES";
  if (counts.sector_use() < kMinSectorUse) faults += "  WASTES SECTORS";
  const double per_thread =
      double(counts.instructions) * 32 * 8 / double(statement.input.feats().numel());
  if (statement.input.dtype() == es::float16 && per_thread > kMaxHalfInstructions)
    faults += "  TOO MANY INSTRUCTIONS";
  if (sm_80.spill_bytes + sm_90.spill_bytes > 0) faults += "  SPILLS";
  std::printf("%-9s %5ld %-7s %8lu %10lu %8.3fx %6.1f%% %9lu %12lu %5d/%d %5d/%d%s\n",
              family.name.c_str(), statement.input.shape()[-1],
              to_string(statement.input.dtype()).c_str(), counts.launches, counts.compulsory_bytes,
              counts.traffic(), 100 * counts.sector_use(), counts.bank_conflicts,
              counts.instructions, sm_80.registers, sm_80.spill_bytes, sm_90.registers,
              sm_90.spill_bytes, faults.c_str());
  std::fflush(stdout);
  return faults.empty();
}

bool report_rows(const Standin& standin, const Options& options, const es::Tensor& coords) {
  std::puts(kHeading);
  bool within = true;
  for (const Family& family : kFamilies) {
    if (!options.wants(family.name)) continue;
    for (const es::DType dtype : {es::float16, es::float32}) {
      Operands random(coords, dtype);
      for (const int width : family.widths) {
        within = report(standin, family, family.make(random, width)) && within;
      }
    }
  }
  std::printf(
      "%s\n\nRow kernels may request %.2fx, must use %.0f%% of each sector, and may not spill.\nIn "
      "float16 a thread may run %.0f instructions for 8 elements.\n",
      kLegend, kMaxTraffic, 100 * kMinSectorUse, kMaxHalfInstructions);
  return within;
}

es::Tensor first_rows(const es::Tensor& coords, std::int64_t rows) {
  std::vector<std::int32_t> values = coords.to_vector<std::int32_t>();
  if (rows > 0) values.resize(std::min<std::size_t>(values.size(), 4 * rows));
  return {values, {std::ssize(values) / 4, 4}};
}

void count_kernels(const Options& options) {
  if (options.json || options.overhead || !options.save_data.empty()) {
    throw std::runtime_error("--json, --overhead and --save-data do not go with --kernels");
  }
  std::vector<std::string> names{"conv",     "convnext", "attention", "weight_gradient",
                                 "launches", "wgmma"};
  for (const Family& family : kFamilies) names.push_back(family.name);
  options.require_known(names);

  const Standin* standin = standin_find();
  if (standin == nullptr) throw std::runtime_error("counts need the stand-in: use scripts/standin");
  const es::Tensor whole = coords_from(options.data, options.resolution);
  const es::Tensor coords = first_rows(whole, options.rows).cuda();
  std::printf("Counts, not timings: %ld of %ld voxels on %s.\n", coords.shape()[0],
              whole.shape()[0], es::device_name(coords.device()).c_str());

  // The inputs are small, but the tiles to count are those of large ones.
  const es::detail::runtime::ForcedTiling usual(0);
  bool within = true;
  const auto wanted = [&](const Family& family) { return options.wants(family.name); };
  if (std::ranges::any_of(kFamilies, wanted)) within = report_rows(*standin, options, coords);
  if (options.wants("conv")) {
    within = report_products(*standin, coords, whole.cuda(), options.check) && within;
  }
  if (options.wants("convnext")) {
    within = report_fused_mlps(*standin, coords, options.check) && within;
  }
  if (options.wants("attention")) {
    within = report_attention(*standin, coords, options.check) && within;
  }
  if (options.wants("weight_gradient")) {
    within = report_weight_gradients(*standin, coords, options.check) && within;
  }
  if (options.wants("launches")) within = report_launches(*standin, options.check) && within;
  if (options.wants("wgmma")) within = report_wgmma(coords) && within;
  if (options.check && !within) throw std::runtime_error("a kernel exceeds its limits");
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  setenv("ESPALIER_POOL", "0", /*overwrite=*/1);
  // Each statement is run, and then asked for its source.
  espalier::detail::runtime::remembering_allowed = false;
  return bench::run_with_options(argc, argv, bench::kCountedResolution, bench::count_kernels);
}

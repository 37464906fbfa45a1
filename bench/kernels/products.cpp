#include "products.hpp"

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "ptxas.hpp"

namespace bench {
namespace {

constexpr double kMaxConflicts = 0.05, kMinLoadedSectorUse = 0.9;
constexpr int kFragmentRows = 16;

constexpr const char* kProductHeading = R"(
kernel width dtype          tile conflicts  share sectors instructions MMA work  by tile by fragment   sm_80   sm_90)";

constexpr const char* kProductLegend = R"(
tile          rows x columns x depth of a step
conflicts     extra passes over shared memory's banks in the whole launch, and their share of its accesses
sectors       the share of each 32-byte sector that loads use, leaving out the bias
MMA work      multiply-adds that tensor cores executed, over those of the taps that are present
by tile       the same for all the voxels, from their map, if only whole tiles skipped a tap
by fragment   and if each 16 rows do, as they do here
sm_80, sm_90  registers per thread / bytes spilled, from ptxas)";

/// Which taps each position of a 3x3x3 map has.
class Presence {
 public:
  explicit Presence(const es::Tensor& coords)
      : rows_(coords.shape()[0]),
        sources_(es::CoordinateSet(coords).neighbor_map(3).sources.to_vector<std::int32_t>()) {}

  /// The rows that are multiplied, over all taps, if runs of `rows` positions skip a tap together.
  double executed(std::int64_t rows) const {
    std::int64_t total = 0;
    for (auto tap = sources_.begin(); tap != sources_.end(); tap += rows_) {
      for (std::int64_t first = 0; first < rows_; first += rows) {
        const auto end = tap + std::min(first + rows, rows_);
        if (std::any_of(tap + first, end, [](int source) { return source >= 0; })) total += rows;
      }
    }
    return double(total);
  }
  double useful() const { return executed(1); }

 private:
  std::int64_t rows_;
  std::vector<std::int32_t> sources_;
};

struct Tile {
  int rows = 0, columns = 0, depth = 0;
};

/// The kernel's last line names its stage's type and shape.
Tile tile_of(const std::string& source) {
  Tile tile;
  const std::size_t at = std::min(source.rfind("<Stage<"), source.size());
  if (std::sscanf(source.c_str() + at, "<Stage<%*[^,], %d, %d, %d>", &tile.rows, &tile.columns,
                  &tile.depth) != 3) {
    throw std::runtime_error("cannot find the tile's shape in the kernel");
  }
  return tile;
}

/// Prints a line of the table, and returns what is beyond the limits.
std::string report(const Standin& standin, const Statement& statement, const Presence& counted,
                   const Presence& whole) {
  const Counts counts = count(standin, statement);
  const std::string source = es::source(statement.build());
  const Resources sm_80 = resources_of(source, 80), sm_90 = resources_of(source, 90);
  const Tile tile = tile_of(source);
  const std::int64_t width = statement.input.shape()[-1];
  const double useful = counted.useful() * double(width * width);
  std::printf(
      "conv   %5ld %-7s %4dx%3dx%2d %9lu %5.2f%% %6.1f%% %12lu %7.3fx %7.3fx %10.3fx %5d/%d %5d/%d",
      width, to_string(statement.input.dtype()).c_str(), tile.rows, tile.columns, tile.depth,
      counts.bank_conflicts, 100 * counts.conflict_share(), 100 * counts.loaded_sector_use(),
      counts.instructions, double(counts.mma_multiply_adds) / useful,
      whole.executed(tile.rows) / whole.useful(), whole.executed(kFragmentRows) / whole.useful(),
      sm_80.registers, sm_80.spill_bytes, sm_90.registers, sm_90.spill_bytes);

  std::string faults;
  if (counts.conflict_share() >= kMaxConflicts) faults += "  CONFLICTS";
  if (counts.loaded_sector_use() < kMinLoadedSectorUse) faults += "  WASTES SECTORS";
  if (sm_80.spill_bytes + sm_90.spill_bytes > 0) faults += "  SPILLS";
  return faults;
}

}  // namespace

bool report_products(const Standin& standin, const es::Tensor& coords, const es::Tensor& whole,
                     bool limited_only) {
  const Presence counted(coords), all = coords.shape() == whole.shape() ? counted : Presence(whole);
  std::puts(kProductHeading);
  bool within = true;
  for (const es::DType dtype : {es::float16, es::float32}) {
    Operands random(coords, dtype);
    for (const int width : {32, 64, 128}) {
      const bool limited = dtype == es::float16 && width >= 64;
      if (limited_only && !limited) continue;
      const std::string faults = report(standin, conv(random, width), counted, all);
      std::puts(limited ? faults.c_str() : "");
      std::fflush(stdout);
      within = within && (!limited || faults.empty());
    }
  }
  std::printf(
      "%s\n\nFrom 64 channels, float16 must keep conflicts under %.0f%%, use %.0f%% of each loaded "
      "sector, and not spill.\n",
      kProductLegend, 100 * kMaxConflicts, 100 * kMinLoadedSectorUse);
  return within;
}

}  // namespace bench

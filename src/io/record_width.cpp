// If the numbers are arranged in records of the right width, each column has its own distribution.
// At a wrong width, every column is the same mixture. This holds for points in any order.
#include "io/record_width.hpp"

#include <cmath>
#include <numeric>
#include <span>

namespace espalier::detail {
namespace {

constexpr std::size_t kNarrowest = 3, kWidest = 64, kMaxBins = 16;
constexpr std::size_t kRuns = 16, kRunLength = 2048, kEnoughRecords = 64;

using Histogram = std::array<int, kMaxBins>;

/// Runs of numbers from all over a file, each replaced by the quantile that it falls in.
class Quantiles {
 public:
  Quantiles(std::string_view bytes, Encoding encoding) {
    const std::size_t count = bytes.size() / encoding.size;
    const std::size_t step = std::max(kRunLength, count / kRuns);
    std::vector<float> values;
    for (std::size_t start = 0; start < count && runs_.size() < kRuns; start += step) {
      runs_.push_back({start, std::min(kRunLength, count - start)});
      for (std::size_t i = start; i < start + runs_.back().length; ++i) {
        const auto value = encoding.read<float>(&bytes[i * encoding.size]);
        values.push_back(std::isnan(value) ? HUGE_VALF : value);
      }
    }

    std::vector<float> sorted = values, edges;
    std::sort(sorted.begin(), sorted.end());
    const std::size_t bins = std::min(values.size() / 8, kMaxBins);
    for (std::size_t i = 1; i < bins; ++i) edges.push_back(sorted[sorted.size() * i / bins]);
    for (const float value : values) {
      bins_.push_back(
          std::count_if(edges.begin(), edges.end(), [&](float e) { return e <= value; }));
    }
  }

  std::vector<Histogram> columns(std::size_t width) const {
    std::vector<Histogram> histograms(width);
    auto bin = bins_.begin();
    for (const Streak& run : runs_) {
      for (std::size_t i = 0, column = run.start % width; i < run.length; ++i) {
        ++histograms[column][*bin++];
        if (++column == width) column = 0;
      }
    }
    return histograms;
  }

 private:
  struct Streak {
    std::size_t start, length;
  };

  std::vector<Streak> runs_;
  std::vector<std::uint8_t> bins_;
};

/// Measures how much histograms differ: their mutual information in nats, less what chance would
/// give. It is zero unless a G-test finds the difference clearly significant.
double contrast(std::span<const Histogram> histograms) {
  Histogram all{};
  for (const Histogram& histogram : histograms) {
    for (std::size_t bin = 0; bin < kMaxBins; ++bin) all[bin] += histogram[bin];
  }
  const auto sum = [](const Histogram& h) { return std::accumulate(h.begin(), h.end(), 0.); };
  const double total = sum(all);

  double g = 0;
  for (const Histogram& histogram : histograms) {
    const double share = sum(histogram) / total;
    for (std::size_t bin = 0; bin < kMaxBins; ++bin) {
      if (histogram[bin] == 0) continue;
      g += 2 * histogram[bin] * std::log(histogram[bin] / (share * all[bin]));
    }
  }
  const auto used = std::ranges::count_if(all, [](int count) { return count > 0; });
  const auto freedom = static_cast<double>((used - 1) * (std::ssize(histograms) - 1));
  // G overshoots where bins are nearly empty, by up to half.
  const double chance = freedom * (1 + std::min(0.5, freedom / total));
  return freedom > 0 && g > chance + 7 * std::sqrt(2 * freedom) ? (g - chance) / (2 * total) : 0;
}

/// Whether another point seems to start at `offset`. One axis may differ, as between two lasers.
bool position_recurs(const std::vector<Histogram>& columns, std::size_t offset) {
  int alike = 0;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    alike += contrast(std::array{columns[axis], columns[offset + axis]}) < 0.05;
  }
  return alike >= 2;
}

/// Returns the width whose columns differ most: 0 if none stands out, and nothing if several do.
std::optional<std::size_t> width_by_contrast(const Quantiles& quantiles) {
  std::array<double, kWidest + 1> contrasts{};
  for (std::size_t width = kNarrowest; width <= kWidest; ++width) {
    contrasts[width] = contrast(quantiles.columns(width));
  }
  const std::size_t best = std::ranges::max_element(contrasts) - contrasts.begin();
  if (contrasts[best] == 0) return 0;
  const auto explains = [&](std::size_t width, double share) {
    return contrasts[width] >= share * contrasts[best];
  };

  // A multiple of the true width scores as well, and better if a scanner's lasers take turns. So
  // look for the smallest divisor of the best width that scores nearly as well.
  const std::vector<Histogram> columns = quantiles.columns(best);
  std::size_t width = kNarrowest;
  for (; width < best; ++width) {
    if (best % width != 0) continue;
    if (explains(width, 0.9)) break;
    if (position_recurs(columns, width)) {
      if (explains(width, 0.6)) break;
      return {};
    }
  }

  for (std::size_t rival = kNarrowest; rival <= kWidest; ++rival) {
    if (rival % width != 0 && explains(rival, 0.9)) return {};
  }
  return width;
}

/// Whether the three numbers at `offset` have unit length in each of the first records.
bool has_unit_vectors(std::string_view bytes, Encoding encoding, std::size_t width,
                      std::size_t offset) {
  const std::size_t records = std::min(bytes.size() / encoding.size / width, kEnoughRecords);
  for (std::size_t record = 0; record < records; ++record) {
    const auto at = [&](std::size_t axis) {
      return encoding.read<double>(&bytes[(record * width + offset + axis) * encoding.size]);
    };
    if (!(std::abs(std::hypot(at(0), at(1), at(2)) - 1) < 1e-3)) return false;
  }
  return records >= 4;
}

/// Whether consecutive triples form close pairs, as they would if each record held two positions.
bool positions_pair_up(std::string_view bytes, Encoding encoding) {
  const auto gap_after = [&](std::size_t point) {
    const auto step = [&](std::size_t axis) {
      const char* number = &bytes[(3 * point + axis) * encoding.size];
      return encoding.read<double>(number + 3 * encoding.size) - encoding.read<double>(number);
    };
    return std::hypot(step(0), step(1), step(2));
  };
  const std::size_t records = std::min(bytes.size() / encoding.size / 6, kRunLength);
  std::size_t close = 0;
  for (std::size_t i = 1; i < records; ++i) close += gap_after(2 * i) < gap_after(2 * i - 1);
  return records >= 16 && 10 * close > 8 * records;
}

}  // namespace

std::optional<std::size_t> infer_record_width(std::string_view bytes, Encoding encoding) {
  // Normals are distributed much like positions in a unit box, so detect them by their unit length.
  for (std::size_t width = 6; width <= kWidest; ++width) {
    const auto unit_at = [&](int offset) {
      return has_unit_vectors(bytes, encoding, width, offset);
    };
    if (unit_at(3) && !unit_at(0)) return width;
  }

  const std::optional<std::size_t> seen = width_by_contrast(Quantiles(bytes, encoding));
  const std::size_t count = bytes.size() / encoding.size;
  if (seen == 3u && count % 6 == 0 && positions_pair_up(bytes, encoding)) return {};
  if (!seen || (*seen > 0 && count / *seen >= kEnoughRecords)) return seen;

  // With this little evidence, a width must also be the only candidate that divides `count`.
  std::optional<std::size_t> only;
  for (std::size_t width = kNarrowest; width <= kWidest; ++width) {
    if (count % width != 0 || (*seen > 0 && width % *seen != 0)) continue;
    if (only) return {};
    only = width;
  }
  return only;
}

}  // namespace espalier::detail
